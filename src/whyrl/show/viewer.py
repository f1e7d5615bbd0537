"""The episode viewer: one HTML file with everything in it. Its scripts lay out what is decided here."""

import base64
import html
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from whyrl.core.explanation import Explanation
from whyrl.core.progress import track
from whyrl.show import packing, pictures
from whyrl.show.colours import PALETTES, palette_named
from whyrl.show.ending import ending
from whyrl.show.marks import enlarged
from whyrl.show.packing import BLOCK, Series
from whyrl.show.pages import LOOK, as_script, asset, jpeg_url, png_url
from whyrl.show.panels import Panel, differences, panels_for
from whyrl.show.story import MARKS, Moment, Story, futures, its_reason, told
from whyrl.show.text import figures, percent

VERSION = 2
LONGEST_SIDE = 480
SCRIPTS = ("draw.js", "store.js", "forms.js", "sections.js", "timeline.js", "viewer.js")


def page(story: Story, palette: str = "paper", moments: int | None = None, fps: int | None = None) -> Iterator[str]:
    extra = differences(story.panels, palette)
    panels = [*story.panels, *extra]
    count = len(story.episode.levels or story)  # A run that designs a level ends on one more, which has no map.
    series = _screens(story) | _maps(panels, len(story))
    about = {
        **_episode(story, moments),
        "version": VERSION,
        "fps": fps or story.lead.adapters[0].fps,
        "steps": count,
        "block": BLOCK,
        "panels": [_panel(panel) | {"optional": panel in extra} for panel in panels],
        "series": {name: each.describe() for name, each in series.items()},
        "look": LOOK,
        "palettes": PALETTES,
        "palette": palette_named(palette),
    }
    head, tail = asset("viewer.html").split("<!-- data -->")
    yield head.replace("/* styles */", asset("base.css") + asset("viewer.css"))
    yield _still(story, about["moments"][0]["step"] if about["moments"] else 0)
    yield f'<script id="about" type="application/json">{as_script(about)}</script>\n'
    for start in track(range(0, count, BLOCK), "Writing", -(-count // BLOCK)):
        steps = range(start, min(start + BLOCK, count))
        packed = {name: each.pack(steps) for name, each in series.items()}
        words = [_words(story, panels, step) if step < len(story) else _last_words(story, panels) for step in steps]
        packed["words"] = zlib.compress(as_script(words).encode())
        texts = {name: base64.b64encode(data).decode() for name, data in packed.items() if data}
        yield f'<script class="block" type="application/json">{as_script(texts)}</script>\n'
    yield tail.replace("/* scripts */", "".join(map(asset, SCRIPTS)))


def whole_page(explanations: Sequence[Explanation]) -> str:
    return "".join(page(Story(panels_for(explanations))))


def notebook_frame(explanation: Explanation) -> str:
    source = html.escape(whole_page([explanation]))
    return f'<iframe title="whyrl" srcdoc="{source}" style="width:100%;height:760px;border:0"></iframe>'


def _still(story: Story, step: int) -> str:
    """For mail previews and other places that run no scripts."""
    sentence = html.escape(f"{story.lead.agent}, step {step}: {story.headline(step)}")
    return (
        f'<div id="still"><img alt="The maps at step {step}" src="{jpeg_url(pictures.picture(story, step))}">'
        f"<p>{sentence}</p><p>Open this file in a browser that runs JavaScript to see every step.</p></div>"
    )


def _episode(story: Story, moments: int | None) -> dict[str, Any]:
    """What holds for the whole episode."""
    episode, curve, sprites = story.episode, story.curve, story.result.about.get("sprites", {})
    key = story.moments(moments) if len(story) > 1 else []
    return {
        "agent": " and ".join(story.choices),
        "env": "" if episode.env.replace("_", "") in story.choices else episode.env,
        "played": len(story),
        "notes": episode.origin.get("notes", []),
        "curve": curve and {"name": curve.name, "meaning": curve.meaning, "values": _rounded(curve.values)},
        "rewards": [] if episode.rewards is None else _rounded(episode.rewards),
        "marks": [{"kind": kind, "text": MARKS[kind], "steps": steps} for kind, steps in story.marks.items() if steps],
        "moments": [asdict(moment) for moment in key],
        "momentsMeaning": story.moments_meaning,
        "places": _places(story, key),
        "losses": [
            {"sentence": told(loss), "reason": its_reason(loss), "actions": futures(loss)} for loss in story.losses
        ],
        "longSentence": story.by_length[len(story.by_length) * 19 // 20],
        "choices": [
            {"agent": agent, "heading": choices.heading, "meaning": choices.meaning}
            for agent, choices in story.choices.items()
        ],
        "totals": [
            {"name": kind, "share": share, "text": percent(share), "sprite": _sprite(sprites.get(kind))}
            for kind, share in story.totals
        ],
        "ending": ending(episode),
    }


def _places(story: Story, moments: list[Moment]) -> list[dict[str, Any]]:
    """Every step worth a visit: the key moments, and each loss, whether or not it could have been avoided."""
    losses = (Moment(story.steps_of(loss).start, told(loss), loss.step is not None) for loss in story.losses)
    places = {moment.step: moment for moment in (*moments, *losses)}
    return [asdict(places[step]) | {"reason": story.headline(step)} for step in sorted(places)]


def _sprite(pixels: Any) -> str | None:
    return None if pixels is None else png_url(np.array(pixels, np.uint8))


def _rounded(values: np.ndarray) -> list[float]:
    return [*map(figures, np.nan_to_num(values).tolist())]


def _panel(panel: Panel) -> dict[str, Any]:
    maps = [adapter.spec() for adapter in panel.adapters]
    return {"title": panel.title, "details": panel.details, "caption": panel.explanation.caption, "maps": maps}


def _screens(story: Story) -> dict[str, Series]:
    screens = story.episode.screens
    if not screens:
        return {}

    def small(frame: np.ndarray | None) -> np.ndarray | None:
        if frame is None or max(frame.shape) <= LONGEST_SIDE:
            return frame
        return enlarged(frame, LONGEST_SIDE, LONGEST_SIDE)

    screen = packing.pictures(lambda step: small(screens[step]), len(story))
    return {"screen": screen, "other": type(screen)(lambda step: small(story.other_screen(step)), screen.like)}


def _maps(panels: Sequence[Panel], count: int) -> dict[str, Series]:
    """A sensor's arrays are called `what/sensor`, and a map's `panel/what/sensor`."""
    series: dict[str, Series] = {}
    for adapter in panels[0].adapters:
        series |= {f"{what}/{adapter.name}": each for what, each in adapter.scenery().items()}
    for number, panel in enumerate(panels):
        for adapter in panel.adapters:
            series |= {f"{number}/{what}/{adapter.name}": each.until(count) for what, each in adapter.series().items()}
    return series


def _words(story: Story, panels: Sequence[Panel], step: int) -> dict[str, Any]:
    """What is said at one step."""
    loss = story.loss_at(step)
    return {
        "headline": story.headline(step),
        "parts": [{"name": part.name, "box": box} for part in story.parts(step) if (box := story.box(part))],
        "edited": story.edited(step),
        "facts": story.facts(step),
        "events": story.events(step),
        "loss": loss and story.losses.index(loss),
        "forked": bool(loss and loss.frames),
        "choices": [choices.bars(step) for choices in story.choices.values()],
        "panels": [
            {"subject": panel.subject(step), "note": panel.note(step), "maps": [a.words(step) for a in panel.adapters]}
            for panel in panels
        ],
    }


def _last_words(story: Story, panels: Sequence[Panel]) -> dict[str, Any]:
    """For the level that the last move left."""
    words, levels = _words(story, panels, len(story) - 1), story.episode.levels or []
    for panel in words["panels"]:
        panel |= {"subject": "No more moves", "note": ""}
        for each in panel["maps"]:
            each |= {"note": "", "outlines": [], "insets": [], "position": levels[-1].position}
    nothing: dict[str, Any] = {name: [] for name in ("parts", "edited", "facts", "events")}
    return words | nothing | {"headline": story.episode.outcome, "choices": [[] for _ in story.choices]}
