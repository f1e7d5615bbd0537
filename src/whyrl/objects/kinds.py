"""Sort things into kinds by their look, so that results add up over an episode."""

from collections import Counter, defaultdict
from collections.abc import Hashable
from typing import Any

import numpy as np

from whyrl.objects.known import DRIVING, KNOWN, Name
from whyrl.objects.names import read_names
from whyrl.objects.survey import BACKDROP, FIXED, READOUT
from whyrl.objects.things import NOUNS, Form, Thing
from whyrl.objects.words import COLOUR_WORDS, Box, Mention, colour_word, place, place_from


class Kinds:
    """Things of one colour and rough form are a kind. Kinds merge if they share a shape, or turn into each other.

    `names` replaces kinds' names. Several kinds may be given the same one.
    """

    def __init__(
        self, things: list[Thing], palette: np.ndarray, size: tuple[int, int], game: str = "", names: Any = None
    ) -> None:
        self._palette, self._size, self.game = palette.tolist(), size, game
        self._rules: dict[Hashable, Name | None] = {}
        strangers = [thing for thing in things if thing.role not in FIXED and self._rule(thing) is None]
        self._by_form = self._named(_families(strangers), strangers)
        self._given: dict[str, str] = {}  # So that `of` gives the kinds' own names at first.
        unmet = [f"{word} {noun}" for word in COLOUR_WORDS for noun in NOUNS] + [r.kind for r in KNOWN.get(game, ())]
        self._given = read_names(names, map(self.of, things), unmet)

    def of(self, thing: Thing) -> str:
        """A user's name may be for the kind, or for the look by which a sentence calls it."""
        if rule := self._rule(thing):
            return self._given.get(rule.kind, rule.kind)
        look = self._look(thing)
        family = self._by_form.get(thing.form, look)
        return self._given.get(family) or self._given.get(look, family)

    def is_player(self, thing: Thing) -> bool:
        rule = self._rule(thing)
        return bool(rule and rule.player)

    def mention(self, thing: Thing, box: Box, player: Box | None) -> Mention:
        """What a sentence calls it, now that it is in `box`."""
        rule, kind = self._rule(thing), self.of(thing)
        renamed = kind in self._given.values()
        noun = kind if rule or renamed else self._look(thing)
        where = place_from(box, player, driving=self.game in DRIVING) if player else place(box, self._size)
        name = rule.phrase if rule and not renamed else ""
        if thing.role == READOUT and not (rule or renamed):
            return Mention.of_fixed(f"the {noun}")  # A display is called after its place already.
        if thing.role in FIXED:
            return Mention.of_fixed(name or f"the {noun} {where}")
        if name:
            return Mention(name, f"where {name} is" if self.is_player(thing) else name, f"Without {name} in view")
        return Mention.of(noun, where)

    def _rule(self, thing: Thing) -> Name | None:
        key = colour, top, area, role = thing.colour, thing.top, thing.area, thing.role
        if key not in self._rules:
            rules = KNOWN.get(self.game, ())
            met = (r for r in rules if colour in r.colours and top in r.tops and area in r.areas and role in r.roles)
            self._rules[key] = next(met, None)
        return self._rules[key]

    def _look(self, thing: Thing) -> str:
        noun = thing.form[0]
        if thing.role == BACKDROP:
            return noun
        if thing.role == READOUT:
            return f"{noun} {place(thing.box, self._size)}"
        return f"{colour_word(*self._palette[thing.colour])} {noun}"

    def _named(self, families: list[list[Form]], things: list[Thing]) -> dict[Form, str]:
        """A family is called after its commonest looks, with a number if that name is taken."""
        counts, example = Counter(thing.form for thing in things), {thing.form: thing for thing in things}
        names: dict[Form, str] = {}
        taken: Counter[str] = Counter()
        for family in families:
            looks: Counter[str] = Counter()
            for form in family:
                looks[self._look(example[form])] += counts[form]
            name, count = looks.most_common(1)[0]
            if count < 0.6 * looks.total():
                name = f"{name.split()[-1]} of several colours"
            taken[name] += 1
            names |= dict.fromkeys(family, name if taken[name] == 1 else f"{name} {taken[name]}")
        return names


def _families(things: list[Thing]) -> list[list[Form]]:
    """The forms that belong together, commonest first."""
    counts = Counter(thing.form for thing in things)
    sharing: dict[Hashable, Counter[Form]] = defaultdict(Counter)
    for thing in things:
        sharing["track", thing.track][thing.form] += 1
        if thing.form[0] == "shape" and thing.area >= 16:
            sharing["shape", thing.shape][thing.form] += 1
    links: Counter[tuple[Form, Form]] = Counter()
    for forms in sharing.values():
        main = max(forms, key=counts.__getitem__)
        links.update({(form, main): count for form, count in forms.items() if form != main})
    head: dict[Form, Form] = {}
    families: dict[Form, list[Form]] = defaultdict(list)
    partner = {form: main for (form, main), count in reversed(links.most_common()) if count >= 0.3 * counts[form]}
    for form, _ in counts.most_common():  # A partner is commoner than its form, and so has its head already.
        head[form] = head.get(partner.get(form, form), form)
        families[head[form]].append(form)
    return list(families.values())
