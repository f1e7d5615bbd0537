"""The options that say how to load an agent, as one group for every command that takes one."""

import functools
import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import whyrl
from whyrl.core.errors import WhyrlError
from whyrl.core.files import printable

if TYPE_CHECKING:
    from whyrl.agent.agent import Agent

Text = str | None


@dataclass(frozen=True)
class Loading:
    env: Annotated[Text, Option(metavar="ID", help="What the agent plays: enduro, CartPole-v1 or FILE.py:make.")] = None
    model: Annotated[
        Text, Option(metavar="FILE.py:NAME", help="The network's class for a state dict, or a zip's own extractor.")
    ] = None
    outputs: Annotated[
        Text,
        Option(
            metavar="KIND",
            help="What that network returns: q, logits, probabilities, actions, or logits:3,2 for several choices.",
        ),
    ] = None
    layout: Annotated[
        Text, Option(metavar="ORDER", help="channels-first or channels-last, where nothing else shows it.")
    ] = None
    scale: Annotated[Text, Option(metavar="X", help="Multiply the network's input by this, such as 1/255.")] = None
    normalization: Annotated[Text, Option(metavar="FILE", help="A saved VecNormalize, or 'none'.")] = None
    skip: Annotated[
        Text, Option(metavar="N", help="Atari: frames to a step. 4x4 is a wrapper's 4 on top of the emulator's 4.")
    ] = None
    sticky: Annotated[
        float | None, Option(metavar="P", help="Atari: the chance that the last action is repeated, such as 0.25.")
    ] = None
    full_actions: Annotated[bool, Option("--full-actions", help="Atari: play with all 18 actions.")] = False
    device: Annotated[str, Option(help="cpu or cuda.")] = "cpu"

    def load(self, source: str) -> "Agent":
        from whyrl.environments.making import atari_game

        atari = self._atari_settings()
        unnormalised = (self.normalization or "").lower() in ("none", "false")
        agent = whyrl.load(
            source,
            env=self.env,
            model=self.model,
            outputs=self.outputs,
            layout=self.layout,
            scale=None if self.scale is None else _fraction(self.scale),
            normalization=False if unnormalised else self.normalization,
            device=self.device,
        )
        if not atari:
            return agent
        if not atari_game(agent.env):
            raise WhyrlError("--skip, --sticky and --full-actions are for an Atari game that --env gives by name.")
        return replace(agent, preprocessing=replace(agent.preprocessing, **atari))

    def load_several(self, sources: list[str]) -> list["Agent"]:
        """Files of one name, in different folders, are named by their paths."""
        agents = [self.load(source) for source in sources]
        if len({agent.name for agent in agents}) == len(agents):
            return agents
        return [replace(agent, name=printable(source)) for agent, source in zip(agents, sources, strict=True)]

    def _atari_settings(self) -> dict[str, Any]:
        settings: dict[str, Any] = {} if self.skip is None else _skip(self.skip)
        if self.sticky is not None:
            settings["sticky"] = self.sticky
        if self.full_actions:
            settings["full_actions"] = True
        return settings


def with_loading(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command these options. It gets them as its keyword argument `loading`."""
    group = inspect.signature(Loading).parameters
    own = [parameter for parameter in inspect.signature(command).parameters.values() if parameter.name != "loading"]
    parameters = [*own, *(parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in group.values())]

    @functools.wraps(command)
    def run(**given: Any) -> None:
        loading = Loading(**{name: given.pop(name) for name in group})
        command(**given, loading=loading)

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def _fraction(text: str) -> float:
    above, _, below = text.partition("/")
    try:
        return float(above) / float(below or 1)
    except (ValueError, ArithmeticError) as error:
        raise WhyrlError(f"--scale is {text!r}; it must be a number or a fraction, such as 1/255.") from error


def _skip(text: str) -> dict[str, int]:
    parts = re.fullmatch(r"\s*(\d{1,4})(?:\s*[x*]\s*(\d{1,4}))?\s*", text.lower())
    if not parts:
        raise WhyrlError(f"--skip is {text!r}; it must be a number of frames, such as 4, or a product, such as 4x4.")
    wrapper, emulator = int(parts[1]), int(parts[2] or 1)
    return {"skip": wrapper * emulator, "gap": emulator if wrapper > 1 else 1}
