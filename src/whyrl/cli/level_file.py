"""The level file that a command starts from."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from whyrl.core.errors import WhyrlError

if TYPE_CHECKING:
    from whyrl.levels.brief import Brief

LevelFile = Annotated[
    Path | None,
    Option(metavar="FILE", help="A level to repair: text, CSV, JSON, XSB, Tiled or LDtk. FILE#3 is its third."),
]
Legend = Annotated[
    list[str] | None, Option(metavar="SIGN=TILE", help="What a symbol or number in the level file is, as in 17=wall.")
]


def start_from(path: Path, legend: list[str] | None, brief: "Brief") -> dict[str, Any]:
    """Says what was read, and returns `record`'s level, with any criteria and locks that were saved with it."""
    from whyrl.levels import files
    from whyrl.levels.level import Level

    file, number = files.numbered(path)
    with files.opened(file, files.Request(brief.facts, brief.size, _legend(legend or []))) as reading:
        found = reading.level(number)
        level = Level.of(reading.game, found)
        criteria = brief.adjusted(found.criteria).criteria
    print(reading.summary(found, number))
    saved: dict[str, Any] = {"criteria": criteria} if found.criteria else {}
    if found.locks:
        saved["locks"] = found.locked()
    if saved:
        print(f"It was saved with {' and '.join(saved)}, which apply.")
    return {"level": level, **saved}


def _legend(entries: list[str]) -> dict[str, str]:
    legend = {}
    for entry in entries:
        sign, _, tile = entry.rpartition("=")
        if not sign:
            raise WhyrlError(f"--legend takes SIGN=TILE, as in 17=wall, not {entry!r}.")
        legend[sign] = tile
    return legend
