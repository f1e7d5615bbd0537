"""The method `objects`, and its reasons."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from whyrl.core.errors import WhyrlError, whole_number
from whyrl.core.reason import Part, Reason
from whyrl.core.sensor import sees_images
from whyrl.methods.baselines import Baseline, read_baseline, sample, usual_states
from whyrl.methods.deciding import Choice, Decision, Parts, choices_of, decide
from whyrl.methods.objects.on_input import OnInput
from whyrl.methods.objects.on_screens import OnScreens
from whyrl.methods.objects.scene import Finder, Scene
from whyrl.methods.perturbation.listed import Rerun
from whyrl.methods.query import Arrays, Query, Request, Sense
from whyrl.methods.sentences import Wording, reason
from whyrl.objects.cast import Cast
from whyrl.objects.footage import Footage
from whyrl.objects.words import Mention, absence_of

TRIES = 3  # Pairs, and triples.


class Objects:
    """An object's effect is how far the action's advantage falls without it. A map spreads it over the object's pixels.

    parts: your own regions, in place of the objects that are found.
    names: your names for kinds of objects, such as `{"white dot": "ball"}`.
    baseline: the states that show what is usual. By default the episode's own. `seed` draws a sample of them.
    """

    def __init__(
        self, request: Request, *, parts: Any = None, names: Any = None, baseline: Any = None, seed: int = 0
    ) -> None:
        self.finder = _finder(request, parts, names, baseline, whole_number("seed", seed, 0, 2**63))
        self.about = {"sprites": {kind: sprite.tolist() for kind, sprite in self.finder.sprites.items()}}

    def __call__(self, query: Query) -> Arrays:
        scene, rerun = self.finder.scene(query), Rerun(query)
        changes = scene.without()
        singles = rerun(changes)
        effects = query.lead.amount(query.scores)[scene.states] - query.lead.amount(singles, scene.states)
        sizes = sum(np.diff(each.starts) for each in changes.values())
        effects[sizes == 0], singles[sizes == 0] = 0, np.nan

        def maps(sense: Sense) -> np.ndarray:
            found = np.zeros((len(query), *sense.sensor.map_shape), np.float32)
            share = np.diff(changes[sense.name].starts) / np.maximum(sizes, 1)  # A part may span several sensors.
            changes[sense.name].spread(effects * share, sense.op.size // found[0].size, found)
            return found

        reasons = self._reasons(query, scene, rerun, singles, effects)
        return {**query.maps(maps), "reasons": reasons, "about": self.about}

    def _reasons(
        self, query: Query, scene: Scene, rerun: Rerun, singles: np.ndarray, effects: np.ndarray
    ) -> list[Reason]:
        firsts = np.searchsorted(scene.states, np.arange(len(query) + 1)).tolist()
        spans, choices = list(map(slice, firsts, firsts[1:])), choices_of(query)
        for choice, span in zip(choices, spans, strict=True):
            _keep_the_telling(choice, singles[span], effects[span], scene.own[span])

        def without(states: np.ndarray, sets: Sequence[Parts]) -> np.ndarray:
            numbers = [[firsts[state] + part for part in parts] for state, parts in zip(states, sets, strict=True)]
            return rerun(scene.without(numbers))

        decisions = decide(choices, [singles[span] for span in spans], without, tries=TRIES)
        return [self._reason(scene, effects, *each) for each in zip(choices, decisions, spans, strict=True)]

    def _reason(
        self, scene: Scene, effects: np.ndarray, choice: Choice, decision: Decision | None, span: slice
    ) -> Reason:
        own = effects[span].tolist()
        by_kind: dict[str, float] = defaultdict(float)
        for kind, effect in zip(scene.kinds[span], own, strict=True):
            by_kind[kind] += effect
        ranked = sorted(decision.parts if decision else range(len(own)), key=lambda number: -own[number])
        parts: list[Part] = []
        causes, mentions = {}, []
        for number in ranked if decision else ranked[:1]:
            mention, where = scene.describe(span.start + number)
            name = _distinct(mention, parts)
            parts.append(Part(name, own[number], {**where, "kind": scene.kinds[span.start + number]}))
            causes[name] = mention.cause.replace(mention.name, name)
            mentions.append(mention)
        wording = Wording(self.finder.noun, lambda part: causes[part.name], lambda _: f"{absence_of(mentions)},")
        decision = decision and Decision(tuple(range(len(parts))), decision.instead)
        return reason(choice, decision, parts, dict(by_kind), wording)


def _finder(request: Request, parts: Any, names: Any, baseline: Any, seed: int) -> Finder:
    episode, sensors = request.episode, request.player.sensors
    if not sees_images(sensors):
        units = next(iter(sensors.values())).unit
        raise WhyrlError(f'"objects" finds things in images, and these states are made of {units}s. Use "shapley".')
    if parts is not None and names is not None:
        raise WhyrlError("names= is for the objects that are found. Name your own regions with parts={name: region}.")
    footage = Footage.of(episode) if parts is None else None
    if footage and (cast := _cast(footage, baseline, names)):
        if cast.kinds.game != footage.game:
            raise WhyrlError(f"baseline is an episode of {cast.kinds.game}. Give one of the same game, {episode.env}.")
        return OnScreens(footage, cast)
    if baseline is None:
        return OnInput(request, usual_states(request, seed), parts, names)
    usual = sample(read_baseline(request, baseline).episode, seed)
    return OnInput(request, Baseline.of(request.player, usual), parts, names)


def _cast(footage: Footage, baseline: Any, names: Any) -> Cast | None:
    """None if the baseline has no raw screens. A sweep gives the cast that it learnt once as the baseline."""
    if isinstance(baseline, Cast):
        return baseline
    usual = footage if baseline is None else Footage.of(baseline)
    return Cast.of(usual, names) if usual else None


def _keep_the_telling(choice: Choice, singles: np.ndarray, effects: np.ndarray, own: np.ndarray) -> None:
    """Where several objects would each decide alone, leave out those that make a poor reason.

    One that the map shows against the action would confuse. That the agent needs to see itself is true of most steps.
    """
    for telling in ((effects > 0) & ~own, effects > 0):
        if telling.any() and choice.overturned_by(singles[telling]) is not None:
            singles[~telling] = np.nan
            return


def _distinct(mention: Mention, earlier: Sequence[Part]) -> str:
    """Two objects of a kind may be in much the same place."""
    bare, taken = mention.name.removeprefix("the "), {part.name for part in earlier}
    words = ("another", "a third") if mention.countable else ("more", "yet more")
    return next(name for name in (mention.name, *(f"{word} {bare}" for word in words)) if name not in taken)
