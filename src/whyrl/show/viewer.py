"""The episode viewer: one HTML file with everything in it.

Per-step arrays are stored in blocks, each deflated on its own, so the page unpacks only what it shows.
"""

import base64
import html
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import cv2
import numpy as np

from whyrl.core.episode import Episode
from whyrl.core.explanation import Explanation
from whyrl.core.progress import track
from whyrl.show.drawing import FPS, PALETTES, Drawing, is_aligned, own_input
from whyrl.show.highlights import key_moments
from whyrl.show.pages import LOOK, as_script, asset, tile_art

VERSION = 1
BLOCK = 32  # Steps.
MAP_BYTES = 5000  # For one method at one step. Dense maps are rounded more coarsely to stay near it.
LONGEST_SIDE = 420


@dataclass
class Series:
    """An array for each step. With `delta`, a block holds each step's difference from the one before."""

    at: Callable[[int], np.ndarray]
    delta: bool = False

    def describe(self) -> dict[str, Any]:
        return {"shape": self.at(0).shape, "type": self.at(0).dtype.name, "delta": self.delta}

    def pack(self, steps: range) -> bytes:
        block = np.stack([self.at(step) for step in steps])
        if self.delta:
            block[1:] -= block[:-1].copy()
        packer = zlib.compressobj(1, strategy=zlib.Z_DEFAULT_STRATEGY if block.ndim == 4 else zlib.Z_RLE)
        return packer.compress(block.data) + packer.flush()


def page(drawings: Sequence[Drawing], moments: list[int], fps: int) -> Iterator[str]:
    first, episode = drawings[0].explanation, drawings[0].episode
    series, n = _scenery(drawings[0]), len(first)
    methods = [_method(drawing, str(number), series) for number, drawing in enumerate(drawings)]
    about = {
        "version": VERSION,
        "agent": first.agent,
        "env": episode.env,
        "kind": drawings[0].kind,
        "steps": n,
        "fps": fps,
        "block": BLOCK,
        "policy": first.action_space.policy,
        "aligned": is_aligned(episode),
        "actionNames": first.action_space.names,
        "outputWord": first.action_space.output_word,
        "featureNames": drawings[0].sensor.regions().names if drawings[0].kind == "vector" else [],
        "values": _rounded(first.arrays.get("critic", first.outputs.max(1))),
        "valueName": "confidence" if first.action_space.policy and "critic" not in first.arrays else "value",
        "rewards": [] if episode.rewards is None else _rounded(episode.rewards),
        "moments": moments,
        "outcome": episode.outcome,
        "methods": methods,
        "series": {name: each.describe() for name, each in series.items()},
        "look": LOOK,
        "palettes": PALETTES,
    }
    if episode.levels:
        about |= {"art": tile_art(episode.levels[0].game), "positions": [level.position for level in episode.levels]}
        about["final"] = episode.levels[n].tiles.ravel() if len(episode.levels) > n else None
    head, tail = asset("viewer.html").split("<!-- data -->")
    yield head.replace("/* styles */", asset("base.css") + asset("viewer.css"))
    yield f'<script id="about" type="application/json">{as_script(about)}</script>\n'
    for start in track(range(0, n, BLOCK), "Writing", -(-n // BLOCK)):
        steps = range(start, min(start + BLOCK, n))
        packed = {name: base64.b64encode(each.pack(steps)).decode() for name, each in series.items()}
        yield f'<script class="block" type="application/json">{as_script(packed)}</script>\n'
    yield tail.replace("/* scripts */", "".join(map(asset, ("draw.js", "store.js", "panels.js", "viewer.js"))))


def whole_page(explanations: Sequence[Explanation]) -> str:
    drawings, first = [Drawing(e) for e in explanations], explanations[0]
    return "".join(page(drawings, key_moments(first.outputs, first.episode.observations), FPS[drawings[0].kind]))


def notebook_frame(explanation: Explanation) -> str:
    source = html.escape(whole_page([explanation]))
    return f'<iframe title="whyrl" srcdoc="{source}" style="width:100%;height:760px;border:0"></iframe>'


def _rounded(values: np.ndarray) -> list[float]:
    return [float(f"{value:.4g}") for value in np.nan_to_num(values).tolist()]


def _scenery(drawing: Drawing) -> dict[str, Series]:
    episode, levels = drawing.episode, drawing.episode.levels
    series = {"outputs": Series(drawing.explanation.outputs.__getitem__)}
    if levels:
        series["tiles"] = Series(lambda step: levels[step].tiles.astype(np.uint8), delta=True)
    elif drawing.kind == "image":
        series["input"] = Series(partial(own_input, episode), delta=True)
    else:
        series["features"] = Series(lambda step: episode.observations[step].astype(np.float32))
    if episode.screens:
        series["screen"] = Series(partial(_screen, episode), delta=True)
    return series


def _screen(episode: Episode, step: int) -> np.ndarray:
    assert episode.screens is not None
    frame = episode.screens[step]
    zoom = LONGEST_SIDE / max(frame.shape)
    return frame if zoom >= 1 else cv2.resize(frame, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)


def _method(drawing: Drawing, key: str, series: dict[str, Series]) -> dict[str, Any]:
    """Describe one method, and add its arrays to `series`."""
    e, levels = drawing.explanation, 0
    series[key] = Series(lambda step: np.stack(drawing.tracks(step)).astype(np.float32).ravel())
    if drawing.kind == "image":
        sample = range(0, len(e), -(-len(e) // 8))
        for levels in (127, 63, 31, 15):
            series[key] = Series(partial(_quantised, drawing, levels))
            if len(series[key].pack(sample)) <= MAP_BYTES * len(sample):
                break
    for name in ("unseen", "best_tiles"):
        if name in e.arrays:
            series[f"{key}/{name}"] = Series(e.arrays[name].view(np.uint8).__getitem__, delta=True)
    return {
        "label": e.label,
        "caption": e.caption,
        "shape": drawing.tracks(0)[0].shape,
        "layers": [asdict(layer) for layer in drawing.layers],
        "apart": drawing.apart,
        "levels": levels,
        "peaks": _rounded(drawing.peaks.ravel()),
        "notes": {step: drawing.note(step) for step in np.flatnonzero(~drawing.peaks.any(1)).tolist()},
        "actions": e.actions,
    }


def _quantised(drawing: Drawing, levels: int, step: int) -> np.ndarray:
    """The signed square root of each value's share of the step's peak."""
    shares = np.stack(drawing.tracks(step)) / drawing.peaks[step, :, None, None].clip(min=1e-38).astype(np.float32)
    return np.copysign(np.rint(np.sqrt(np.abs(shares).clip(max=1)) * levels), shares).astype(np.int8).ravel()
