"""Pictures, video and the viewer. Needs neither PyTorch nor an emulator."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from whyrl.core.errors import WhyrlError, whole_number
from whyrl.core.explanation import Explanation
from whyrl.core.files import PathLike, atomic, check_output
from whyrl.core.merging import merged
from whyrl.core.progress import track
from whyrl.show import pictures, viewer
from whyrl.show.drawing import FPS, Drawing, stream_colours
from whyrl.show.highlights import clip, key_moments
from whyrl.storage import archive

SUFFIXES = (".html", ".mp4", ".gif", ".png", ".npz")
MOST_ON_A_SHEET = 64


def save(
    explanations: Explanation | Sequence[Explanation],
    path: PathLike,
    *,
    palette: str = "paper",
    highlights: int | None = None,
    steps: Sequence[int] | None = None,
    fps: int | None = None,
) -> None:
    """Write explanations of the same states, side by side, as `.html`, `.mp4`, `.gif`, `.png` or `.npz`.

    palette: "paper" (value red, advantage green) or "colourblind" (blue and amber).
    highlights: cut a video or sheet down to this many key moments, or mark this many in the viewer.
    steps: the steps of a video or sheet. By default a video has all, and a sheet a few spread evenly.
    """
    suffix, results = check_request(path, palette, highlights), _of_one_episode(explanations)
    first, n = results[0], len(results[0])
    if suffix == ".npz":
        archive.write(path, first.episode, results)
        return
    drawings = [Drawing(result, palette) for result in results]
    count = highlights or (5 if suffix == ".html" else 0)
    moments = key_moments(first.outputs, first.episode.observations, count) if count else []
    chosen = [] if steps is None else [whole_number("A step", step, 0, n - 1) for step in steps]
    rate = whole_number("fps", FPS[drawings[0].kind] if fps is None else fps, 1, 100)
    with atomic(path) as draft:
        if suffix == ".html":
            with draft.open("w", encoding="utf-8") as file:
                file.writelines(viewer.page(drawings, moments, rate))
        elif suffix == ".png":
            whole_number("The number of steps on a sheet", len(chosen), 0, MOST_ON_A_SHEET)
            spread = np.linspace(0, n - 1, min(n, 6 if drawings[0].kind == "level" else 8 if len(results) < 3 else 4))
            pictures.sheet(drawings, chosen or moments or spread.round().astype(int).tolist(), draft)
        else:
            from whyrl.show.video import write_video

            clips = [chosen] if chosen else [clip(moment, n) for moment in moments] or [range(n)]
            total = sum(map(len, clips)) + rate * (len(clips) - 1)
            write_video(track(_frames(drawings, clips, rate), "Drawing", total), draft, suffix[1:], rate)


def check_request(path: PathLike, palette: str, highlights: int | None) -> str:
    """What can be checked before any work is done. Returns the file's suffix."""
    stream_colours(palette)
    if highlights is not None:
        whole_number("highlights", highlights, 1, MOST_ON_A_SHEET)
    return check_output(path, SUFFIXES)


def _frames(drawings: list[Drawing], clips: Sequence[Sequence[int]], pause: int) -> Iterator[np.ndarray]:
    """With a second of black between clips."""
    for number, steps in enumerate(clips):
        if number:
            yield from [np.zeros_like(pictures.picture(drawings, steps[0]))] * pause
        yield from (pictures.picture(drawings, step) for step in steps)


def _of_one_episode(explanations: Explanation | Sequence[Explanation]) -> list[Explanation]:
    results = [explanations] if isinstance(explanations, Explanation) else list(explanations)
    if not results:
        raise WhyrlError("There is no explanation to save.")
    episode = merged([result.episode for result in results])
    return [result if result.episode is episode else replace(result, episode=episode) for result in results]
