"""Pictures, video, figures and the viewer. Needs neither PyTorch nor an emulator."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from whyrl.core.batches import as_given
from whyrl.core.errors import WhyrlError, whole_number
from whyrl.core.explanation import Explanation
from whyrl.core.files import PathLike, atomic, check_output
from whyrl.core.merging import merged
from whyrl.core.progress import track
from whyrl.show import film, pictures, viewer
from whyrl.show.adapters import adapters_for
from whyrl.show.adapters.base import Adapter
from whyrl.show.colours import palette_named
from whyrl.show.panels import panels_for
from whyrl.show.story import Story
from whyrl.storage import archive

VIDEOS, SHEETS = (".mp4", ".gif"), (".png", ".pdf", ".svg")
SUFFIXES = (".html", *VIDEOS, *SHEETS, ".npz")
MOST_ON_A_SHEET, MOST_IN_A_VIDEO = 64, 100_000  # Steps.
MOST_OVERLAY_BYTES = 8 * 2**30
MOST_PANELS = 32


def save(
    explanations: Explanation | Sequence[Explanation],
    path: PathLike,
    *,
    palette: str = "paper",
    highlights: int | None = None,
    steps: Sequence[int] | None = None,
    fps: int | None = None,
) -> None:
    """Write explanations of the same states side by side: `.html`, `.mp4`, `.gif`, `.png`, `.pdf`, `.svg`, `.npz`.

    palette: "paper" (value red, advantage green) or "colourblind" (violet and yellow).
    highlights: cut a video or sheet down to this many key moments, or mark this many in the viewer.
    steps: the steps of a video or sheet. By default a video has all, and a sheet a few spread evenly.
    fps: steps a second in a video or the viewer, from 1 to 100. By default 15 for images, 25 for features, and 4 for
        levels and grids.
    """
    suffix, results = check_request(path, palette, highlights), _of_one_episode(explanations)
    if steps is not None and suffix not in VIDEOS + SHEETS:
        warnings.warn(f"A {suffix} file holds every step, so steps= is ignored. Save result[a:b].", stacklevel=2)
    if suffix == ".npz":
        archive.write(path, results[0].episode, results)
        return
    whole_number("The number of explanations side by side", len(results), 1, MOST_PANELS)
    story = Story(panels_for(results, palette))
    chosen = [] if steps is None else _chosen_steps(steps, len(story), suffix)
    rate = whole_number("fps", story.lead.adapters[0].fps if fps is None else fps, 1, 100)
    with atomic(path) as draft:
        if suffix in SHEETS:
            _write_sheet(story, chosen or _sheet_steps(story, highlights), draft, suffix[1:])
        elif suffix in VIDEOS:
            _write_video(story, chosen, highlights, draft, suffix[1:], rate)
        else:
            with draft.open("w", encoding="utf-8", errors="replace") as file:
                file.writelines(viewer.page(story, palette, highlights, rate))


def check_request(path: PathLike, palette: str, highlights: int | None) -> str:
    """What can be checked before any work is done. Returns the file's suffix."""
    palette_named(palette)
    if highlights is not None:
        whole_number("highlights", highlights, 1, MOST_ON_A_SHEET)
    return check_output(path, SUFFIXES)


def overlay(explanation: Explanation, step: int | None, palette: str) -> Any:
    """See `Explanation.overlay`."""
    adapters = adapters_for(explanation, palette)
    return as_given({each.name: _every_picture(each) if step is None else each.picture(step) for each in adapters})


def _every_picture(adapter: Adapter) -> np.ndarray:
    count, first = len(adapter.explanation), adapter.picture(0)
    if count * first.nbytes > MOST_OVERLAY_BYTES:
        raise WhyrlError(
            f"The overlays of {count:,} steps would take {count * first.nbytes / 2**30:.1f} GiB, and the most is "
            f"{MOST_OVERLAY_BYTES // 2**30}. Ask for one step at a time, or for those of result[a:b]."
        )
    return np.fromiter(map(adapter.picture, range(count)), np.dtype((np.uint8, first.shape)), count)


def _chosen_steps(steps: Any, count: int, suffix: str) -> list[int]:
    if not isinstance(steps, Sequence | np.ndarray) or not len(steps):
        raise WhyrlError(f"steps must be a list of one or more steps, such as [0, 10], not {steps!r}.")
    whole_number("The number of steps", len(steps), 1, MOST_ON_A_SHEET if suffix in SHEETS else MOST_IN_A_VIDEO)
    return [whole_number("A step", step, 0, count - 1) for step in steps]


def _sheet_steps(story: Story, highlights: int | None) -> list[int]:
    if highlights:
        return [moment.step for moment in story.moments(highlights)]
    return story.spread(8 if len(story.panels) == 1 and story.lead.adapters[0].across == 4 else 6)


def _write_sheet(story: Story, steps: list[int], path: Path, kind: str) -> None:
    if kind == "png":
        pictures.sheet(story, steps, path)
        return
    from whyrl.show import figures  # Matplotlib is slow to import.

    figures.sheet(story, steps, path, kind)


def _write_video(story: Story, steps: list[int], highlights: int | None, path: Path, kind: str, fps: int) -> None:
    from whyrl.show.video import write_video  # So is PyAV.

    if highlights and not steps:
        clips = film.clips_of(story, story.moments(highlights))
    else:
        clips = [film.Clip(steps or range(len(story)))]
    write_video(track(film.frames(story, clips, fps), "Drawing", film.length_of(clips, fps)), path, kind, fps)


def _of_one_episode(explanations: Explanation | Sequence[Explanation]) -> list[Explanation]:
    results = list(explanations) if isinstance(explanations, Iterable) else [explanations]
    if not results or not all(isinstance(result, Explanation) for result in results):
        raise WhyrlError("save takes what whyrl.explain returns, or a list of one or more of those.")
    episode = merged([result.episode for result in results])
    return [result if result.episode is episode else replace(result, episode=episode) for result in results]
