"""One step as pixels: the sentence, the maps side by side and what happened. A sheet is several such steps."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from whyrl.show.adapters.base import Adapter
from whyrl.show.choices import MOST_BARS, Bar
from whyrl.show.colours import ACCENT, BACKGROUND, BRIGHT, DIM, GOLD, WELL
from whyrl.show.legend import legend
from whyrl.show.marks import HEIGHT, enlarged, outlined
from whyrl.show.panels import Panel
from whyrl.show.story import Story
from whyrl.show.text import MARGIN, fitted, font, length, paragraph, percent, stack, strip, wrapped

GAP = 10
NARROWEST = 300
BARS_WIDTH, BAR = 250, 26
MOST_LINES = 8  # Of a sentence.


def panel(shown: Panel, step: int) -> np.ndarray:
    maps = [_map(adapter, step) for adapter in shown.adapters]
    body = stack(maps, 1, GAP)
    width = body.shape[1]
    note = shown.note(step) or shown.adapters[0].note(step)
    return stack([_headings(width, shown.title, shown.subject(step)), body, strip(width, 12, (note, GOLD))], 0)


def _headings(width: int, title: str, subject: str) -> np.ndarray:
    return stack([strip(width, 16, (title, BRIGHT)), strip(width, 13, (subject, ACCENT))], 0)


def _map(adapter: Adapter, step: int) -> np.ndarray:
    pixels = adapter.framed(step)
    width = max(pixels.shape[1], NARROWEST)
    name = [strip(width, 13, (adapter.name, DIM))] if adapter.name else []
    return stack([*name, pixels, legend(adapter.keys(step), width)], 0, 4)


def picture(story: Story, step: int, *, totals: bool = False) -> np.ndarray:
    """Of the same size at every step."""
    first = story.lead.adapters[0]
    across = first.across if len(story.lead.adapters) == 1 else 1
    columns = [grid([panel(each, step) for each in story.panels], across)]
    leads_with_screen = not first.shows_screen or (first.hides_colours and bool(story.result.reasons))
    if leads_with_screen and (screen := story.screen(step)) is not None:
        pixels = outlined(enlarged(screen, min(HEIGHT, len(columns[0])), 420), story.outlines(step))
        action = ": ".join(story.facts(step)[0])
        columns.insert(0, stack([_headings(pixels.shape[1], "The screen", action), pixels], 0))
    side = []
    if story.space.kind != "discrete":
        choices = story.choices[story.lead.agent]
        side.append(bars(choices.heading, [bar for bar in choices.bars(step) if bar.state == "chosen"]))
    if totals and story.totals:
        rows = [Bar(kind, percent(share), "", 0, share, "") for kind, share in story.totals]
        side.append(bars("Over the whole run", rows))
    if side:
        columns.append(stack(side, 0, GAP))
    body = stack(columns, 1, GAP)
    width = body.shape[1]
    size = 18 if width >= 600 else 14
    lines = min(MOST_LINES, max(len(wrapped(sentence, size, width)) for sentence in story.by_length[-3:]))
    headline = paragraph(width, size, story.headline(step), BRIGHT, lines)
    return stack([facts(story, step, width), headline, body], 0, 4)


def facts(story: Story, step: int, width: int) -> np.ndarray:
    events = [text for _, text in story.events(step)]
    if step == len(story) - 1:
        events.append(story.episode.outcome.partition(":")[0])
    known = [(f"{name}: {text}", DIM) for name, text in story.facts(step)[1:]]
    number = f"Step {step}" if len(story) > 1 else ""
    return strip(width, 13, (number, BRIGHT), *((text, GOLD) for text in events), *known)


def bars(heading: str, rows: Sequence[Bar]) -> np.ndarray:
    if len(rows) > MOST_BARS:
        rows = [*rows[: MOST_BARS - 1], Bar(f"and {len(rows) - MOST_BARS + 1} more", "", "", 0, 0, "")]
    image = Image.new("RGB", (BARS_WIDTH, BAR * len(rows) + 4), BACKGROUND)
    pen, inner = ImageDraw.Draw(image), BARS_WIDTH - 2 * MARGIN
    for top, bar in zip(range(4, image.height, BAR), rows, strict=True):
        text = f"{bar.text}  ({bar.aside})" if bar.aside else bar.text
        pen.text((MARGIN, top + 7), fitted(bar.name, 12, inner - length(text, 12) - 8), BRIGHT, font(12), "lm")
        pen.text((MARGIN + inner, top + 7), text, DIM, font(12), "rm")
        for start, end, colour in ((0, 1, WELL), (bar.start, bar.end, ACCENT)):
            pen.rectangle((MARGIN + start * inner, top + 16, MARGIN + end * inner, top + 20), colour)
    return stack([strip(BARS_WIDTH, 14, (heading, BRIGHT)), np.asarray(image)], 0)


def sheet(story: Story, steps: Sequence[int], path: Path) -> None:
    pictures = [picture(story, step) for step in steps]
    Image.fromarray(grid(pictures, max(1, 1500 // pictures[0].shape[1]), 2 * GAP)).save(path, "png")


def grid(parts: list[np.ndarray], across: int, gap: int = GAP) -> np.ndarray:
    return stack([stack(parts[i : i + across], 1, gap) for i in range(0, len(parts), across)], 0, gap)
