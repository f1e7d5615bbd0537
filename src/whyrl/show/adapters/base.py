"""What every adapter does, and what each must add."""

from dataclasses import asdict, replace
from typing import Any, ClassVar

import numpy as np

from whyrl.core.batches import ONLY, by_name
from whyrl.core.episode import Episode
from whyrl.core.explanation import Explanation
from whyrl.core.reason import Part
from whyrl.show.colours import fractions, palette_named
from whyrl.show.layers import MEANINGS, Layer, brightest, layers_for
from whyrl.show.legend import Key
from whyrl.show.marks import Box
from whyrl.show.packing import Series
from whyrl.show.text import figures, percent, short

SCALE_STEPS = 200  # That many, spread over the episode, set its scale.


class Adapter:
    """One explanation of one sensor. It decides what is shown, and draws that as pixels and on axes.

    A page draws it from `spec`, `series` and `words`, with the function in static/forms.js that `form` names.
    """

    form: ClassVar[str]
    fps: ClassVar[int] = 15
    across: ClassVar[int] = 2  # How many fit side by side.
    inches: ClassVar[tuple[float, float]] = 4.2, 3.0  # In a figure.
    streams_apart: ClassVar[bool] = False  # Value and advantage each get a colour.
    hides_colours: ClassVar[bool] = False  # The map covers the things that a reason names.
    saturated: ClassVar[float] = 0.0  # The share of a map's places that may exceed the scale,
    quantile: ClassVar[float] = 0.95  # and the share of steps that stay within it.
    opacity: ClassVar[float] = 0.8  # Of the strongest colour.
    ground: ClassVar[str] = "white"  # What lies behind the colours, in a figure.

    def __init__(self, explanation: Explanation, name: str = ONLY, palette: str = "paper") -> None:
        self.explanation, self.episode, self.name = explanation, explanation.episode, name
        self.sensor: Any = self.episode.sensors[name]
        streams = explanation.streams if self.streams_apart and explanation.style == "size" else {}
        self._maps = [by_name(maps)[name] for maps in streams.values()] or [explanation.maps_by_sensor[name]]
        self.layers = layers_for(explanation.style, list(streams), palette_named(palette))
        self._set_scales()

    # What is shown.

    def tracks(self, step: int) -> list[np.ndarray]:
        """The signed maps behind the layers."""
        found = [maps[step] for maps in self._maps]
        if found[0].ndim > len(self.sensor.map_shape):
            found = [track.sum(0) for track in found]
        return [track - track.mean() for track in found] if self.explanation.style == "above-average" else found

    def _sizes(self, track: np.ndarray) -> np.ndarray:
        return np.abs(track) if self.explanation.style in ("size", "sign") else track.clip(min=0)

    def _set_scales(self) -> None:
        """Afterwards the layer of the largest numbers comes first. It is drawn on top."""
        count = len(self.explanation)
        for stride in (-(-count // SCALE_STEPS), 1):  # Every step, if the sample's maps are all empty.
            steps = range(0, count, stride)
            tops = np.array([[brightest(self._sizes(t), self.saturated) for t in self.tracks(step)] for step in steps])
            if tops.any():
                break
        for layer in self.layers:
            own = tops[:, layer.track]
            if own.any():
                layer.scale = float(np.quantile(own[own > 0], self.quantile))
        self.layers.sort(key=lambda layer: -layer.scale * tops[:, layer.track].any())
        if self.apart and tops.any(0).all():
            # On one scale the weaker stream would not show, and on its own it would hide the stronger. This is halfway.
            stronger, weaker = self.layers
            weaker.scale = stronger.scale / round((stronger.scale / weaker.scale) ** 0.5)
        elif self.apart:
            self.layers[1].scale = self.layers[0].scale

    @property
    def apart(self) -> bool:
        return len(self._maps) > 1

    def shares(self, step: int) -> np.ndarray:
        """Each track's share of the map."""
        totals = np.array([np.abs(track).sum() for track in self.tracks(step)])
        return totals / (totals.sum() or 1)

    def layers_at(self, step: int) -> list[Layer]:
        """On this step's scales. A stream is brightened if it would be far fainter than its share in the legend."""
        if not self.apart:
            return self.layers
        tops, shares = [brightest(np.abs(track), self.saturated) for track in self.tracks(step)], self.shares(step)
        layers = []
        for layer in self.layers:
            times = int(layer.scale * shares[layer.track] / (tops[layer.track] or 1))
            layers.append(replace(layer, scale=layer.scale / max(1, times)))
        return layers

    def owns(self, part: Part) -> bool:
        return bool(part.where.get("sensor", ONLY) == self.name)

    def parts(self, step: int) -> list[Part]:
        """Those that the step's reason names and that belong to this sensor."""
        reasons = self.explanation.reasons
        return [part for part in reasons[step].parts if self.owns(part)] if reasons else []

    def places(self, part: Part) -> list[int]:
        """The part's flat indices in the map."""
        if "box" in part.where:
            top, left, bottom, right = part.where["box"]
            indices = np.arange(np.prod(self.sensor.map_shape)).reshape(self.sensor.map_shape)
            return indices[top:bottom, left:right].ravel().tolist()
        return list(part.where.get("places", ()))

    def named(self, step: int) -> list[int]:
        return [place for part in self.parts(step) for place in self.places(part)]

    def box(self, part: Part) -> Box | None:
        """Where the part lies on a map of rows and columns."""
        shape = self.sensor.map_shape
        if "box" in part.where:
            top, left, bottom, right = part.where["box"]
        elif len(shape) == 2 and (places := self.places(part)):
            rows, columns = np.unravel_index(places, shape)
            top, left, bottom, right = rows.min(), columns.min(), rows.max() + 1, columns.max() + 1
        else:
            return None
        return top / shape[0], left / shape[1], bottom / shape[0], right / shape[1]

    def outlines(self, step: int) -> list[Box]:
        return [box for box in map(self.box, self.parts(step)) if box]

    def keys(self, step: int) -> list[Key]:
        """The legend. It has the same entries at every step, though their words may change."""
        texts = self._stream_names(step) if self.apart else [self.layer_name(layer, step) for layer in self.layers]
        return [
            Key(text, "fill", layer.colour, self._meaning(layer), layer.sign)
            for text, layer in zip(texts, self.layers, strict=True)
        ]

    def _stream_names(self, step: int) -> list[str]:
        names, shares = [], self.shares(step)
        for layer in self.layers_at(step):
            times = round(self.layers[0].scale / layer.scale)
            magnified = f", drawn {times:,}× as bright" if times > 1 else ""  # noqa: RUF001
            names.append(f"{layer.name} {percent(shares[layer.track])}{magnified}")
        return names

    def layer_name(self, layer: Layer, step: int) -> str:
        result = self.explanation
        if result.rivals is None or not layer.sign:
            return result.about.get("legend", {}).get(layer.name, layer.name)
        actions = result.actions if layer.sign > 0 else result.rivals
        return f"for {result.action_space.describe(actions[step], result.component)}"

    def _meaning(self, layer: Layer) -> str:
        speaks_for_itself = self.explanation.rivals is not None or "legend" in self.explanation.about
        return "" if speaks_for_itself else MEANINGS.get(layer.name, "")

    @property
    def scale_note(self) -> str:
        if not self.apart:
            return f"Full colour is {short(self.layers[0].scale)} or more, at every step."
        return (
            f"Percentages are shares of the map. Full colour is {short(self.layers[0].scale)}, unless drawn brighter."
        )

    def note(self, step: int) -> str:
        if any(self._sizes(track).any() for track in self.tracks(step)):
            return ""
        if self.explanation.method == "reward-based":
            return "Empty map: no single change gains anything"
        return "Empty map: nothing here counted"

    def scene(self, episode: Episode, step: int) -> np.ndarray | None:
        """A state of any episode as a colour picture with no map, if it makes one."""
        return None

    @property
    def shows_screen(self) -> bool:
        """Whether the map lies over the picture that a person would watch."""
        return False

    # As pixels.

    def picture(self, step: int) -> np.ndarray:
        """uint8 `(rows, columns, 3)`, of the same size at every step."""
        raise NotImplementedError

    def framed(self, step: int) -> np.ndarray:
        """The picture, with whatever a reader needs round it."""
        return self.picture(step)

    # On Matplotlib's axes.

    def plot(self, ax: Any, step: int, scales: list[Any]) -> None:
        """`scales` has a ScalarMappable for each track, made from `rgba`."""
        raise NotImplementedError

    def rgba(self, layer: Layer, strength: float) -> tuple[float, ...]:
        return *fractions(layer.colour), self.opacity * strength

    def shown(self, step: int) -> list[np.ndarray]:
        """The tracks as a colour bar reads them."""
        return [np.abs(track) if self.explanation.style == "size" else track for track in self.tracks(step)]

    # For a page.

    def spec(self) -> dict[str, Any]:
        """What holds at every step."""
        return {
            "form": self.form,
            "name": self.name,
            "shape": self.sensor.map_shape,
            "layers": [asdict(layer) for layer in self.layers],
            "keys": [asdict(key) for key in self.keys(0)],
            "scaleNote": self.scale_note,
            "opacity": self.opacity,
        }

    def series(self) -> dict[str, Series]:
        """This map's arrays."""

        def at(step: int) -> np.ndarray:
            return np.stack(self.tracks(step)).astype(np.float32)

        return {"map": Series(at, at(0))}

    def scenery(self) -> dict[str, Series]:
        """The sensor's own arrays, which all its maps share."""
        return {}

    def words(self, step: int) -> dict[str, Any]:
        return {
            "keys": [key.text for key in self.keys(step)],
            "scales": [figures(layer.scale) for layer in self.layers_at(step)],
            "note": self.note(step),
            "outlines": np.round(self.outlines(step), 4).tolist(),
        }
