"""What a network's outputs do, from what its file, the user, the environment and the episode each say."""

from dataclasses import replace

from whyrl.actions import Continuous, Discrete, MultiDiscrete
from whyrl.agent.blueprint import Blueprint
from whyrl.agent.wiring import Expected, Wiring
from whyrl.core.actions import Actions
from whyrl.core.episode import Episode
from whyrl.core.errors import WhyrlError
from whyrl.core.labels import action_names
from whyrl.environments.making import atari_actions, atari_game, id_of
from whyrl.graph.reading import Declared


def expected_outputs(agent: Blueprint, offered: Actions | None) -> Expected:
    known = agent.actions or offered
    return Expected(_declared(agent, offered), known.sizes if isinstance(known, MultiDiscrete) else ())


def _declared(agent: Blueprint, offered: Actions | None) -> Declared | None:
    """`offered` is the environment's actions. Where they are continuous, a network can return nothing else."""
    if agent.outputs:
        return agent.outputs
    if agent.actions and agent.actions.outputs != "scores":
        return agent.actions.outputs
    return "actions" if isinstance(offered, Continuous) else None


def actions_for(agent: Blueprint, wiring: Wiring, offered: Actions | None, episode: Episode) -> Actions:
    own, graph = agent.actions or _of_bare_module(agent, wiring, offered, episode), wiring.graph
    if own.size != graph.scores.size:
        raise WhyrlError(f"{agent.name} returns {graph.scores.size} numbers, which do not fit {_counted(own)}.")
    if offered and (offered.kind, offered.spans) != (own.kind, own.spans):
        where = episode.env or "The environment"
        raise WhyrlError(
            f"{where} has {_counted(offered)}, but {agent.name} has {_counted(own)}. Is it the right game?"
        )
    if own.outputs != graph.kind:
        own = replace(own, outputs=graph.kind)
    names = tuple(episode.action_names or (offered.names if offered else _known_names(agent, own.size)))
    return own.named(names) if names and names != own.names else own


def _known_names(agent: Blueprint, count: int) -> list[str]:
    """From the name of its environment alone."""
    if game := atari_game(agent.env):
        names = atari_actions(game, agent.preprocessing.full_actions)
        return names if len(names) == count else []
    return action_names(id_of(agent.env), count)


def _of_bare_module(agent: Blueprint, wiring: Wiring, offered: Actions | None, episode: Episode) -> Actions:
    graph, form = wiring.graph, wiring.call.form
    size, continuous = graph.scores.size, graph.kind == "actions"
    if form.sizes and form.sizes != getattr(offered, "sizes", None):
        return MultiDiscrete.of(form.sizes, graph.kind, binary=form.switches)
    if offered and offered.size == size and isinstance(offered, Continuous) == continuous:
        return offered
    if continuous:
        return Continuous.unbounded(size)
    logged = episode.actions
    if not offered and logged is not None and logged.ndim == 2 and logged.shape[1] > 1:
        raise WhyrlError(
            f"Each action is {logged.shape[1]} numbers, and nothing says what {agent.name}'s outputs are. Load it with "
            'outputs="actions" if they are continuous, or with their sizes, as in outputs="logits:3,2", for choices.'
        )
    return Discrete.of(size, graph.kind)


def _counted(actions: Actions) -> str:
    if isinstance(actions, Continuous):
        return f"continuous actions of size {actions.size}"
    if isinstance(actions, MultiDiscrete):
        return f"choices among {', '.join(map(str, actions.sizes))} options"
    return f"{actions.size} actions"
