"""What a game is made of: tiles, and blocks that measure a level. Tile 0 is always floor and tile 1 wall."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from whyrl.core.errors import WhyrlError, whole_number

EMPTY, WALL = 0, 1
MAX_TILES = 32
MAX_SIDE = 128
FAR = 10**9  # Beyond any statistic.
Cell = tuple[int, int]
Size = tuple[int, int]
Range = tuple[int, int | None]  # None is no upper limit.
Tiles = tuple[int, ...]  # A set of tile ids.
Needs = tuple[tuple[str, Range], ...]  # Ranges of earlier statistics.
ANY: Range = (-FAR, None)


@dataclass(frozen=True)
class Tile:
    name: str
    symbols: str  # What people may type for it. We write the first.
    share: float  # Of a random level.
    walkable: bool = True
    aliases: tuple[str, ...] = ()  # Other names that files may use.
    picture: str = ""  # The name of one of our drawings, or a PNG as a data URL.
    colour: str = ""


@dataclass(frozen=True)
class Stat:
    """One figure of a level, and what the game asks of it."""

    name: str
    weight: float  # The reward for each step towards `wanted`.
    wanted: Range | None = None  # The criterion, if there is one.
    trend: int = 0  # Reward any rise (1) or fall (-1), and not only steps towards the range.
    gain: int = 0  # Where it has no criterion, an episode's goal is to raise it by this much.
    public: bool = True  # `Level.stats` reports it.
    label: str = ""  # What a designer calls it, where its name will not do.
    corrects: str = ""  # It is the exact form of that statistic, whose criterion is therefore tested on this one.


@dataclass(frozen=True)
class Finding:
    """What the checklist says of one statistic, and the cells concerned."""

    fact: str
    cells: list[Cell] = field(default_factory=list)
    measured: bool = True  # False where there is nothing to measure yet, mostly because of another fault.
    complete: bool = False  # The fact needs no "a level needs ..." after it.
    blame: str = "each"  # If the criterion is unmet, "each" of the cells is at fault, or their "area", or "none".


@dataclass(frozen=True)
class Block:
    """A way to measure a level, and to say what was found. It fills one statistic or several.

    `kernel` is a function that Numba can compile, or its name as "module:function". It is called as
    `kernel(grid, pitch, settings, work, figures)` and writes one number for each of `stats` into `figures`.
    `levels.walks` describes `grid`, `pitch` and `work`.

    The block is not run unless the statistics in `needs`, which come earlier, are within those ranges.
    """

    kernel: ClassVar[str | Callable[..., None]]
    stats: tuple[Stat, ...]
    needs: Needs = field(default=(), kw_only=True)

    def settings(self) -> list[int]:
        """The numbers that `kernel` is given."""
        return []

    def hasty_settings(self) -> list[int]:
        """Those under which a slow kernel gives up sooner, for search. A figure that it does find must be the same."""
        return self.settings()

    def role(self, tile: int) -> Any:
        """Swapping two tiles of the same role never changes the figures, so the block is not run again."""
        return tile

    def idle(self, size: Size) -> tuple[int, ...]:
        """The figures while `needs` are unmet."""
        return (0,) * len(self.stats)

    def limits(self, wanted: Range, size: Size) -> Range:
        """The figures that meet a criterion, leaving out any that stand for "there is none"."""
        return wanted

    def describe(self, name: str, tiles: np.ndarray, figures: Mapping[str, int], wanted: Range) -> Finding:
        return Finding(f"The {name} is {figures[name]}")

    def waiting(self, name: str) -> str:
        """What the checklist says while `needs` are unmet."""
        return f"The {name} cannot be measured yet"

    def route(self, tiles: np.ndarray) -> list[Cell]:
        """A walk to draw over the level."""
        return []


@dataclass(frozen=True)
class Game:
    name: str
    palette: tuple[Tile, ...]
    size: Size
    crop: int  # The side of the window that narrow and turtle agents see.
    blocks: tuple[Block, ...]
    loose_goal: tuple[str, ...] = ()  # The criteria that gym-pcgrl tests.
    varied_start: bool = False  # After its first episode, an environment draws a new share of floor for each level.
    definition: str = ""  # A designer's game, as JSON.
    base: "Game | None" = None  # The game to which Python added blocks to make this one.

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"Game({self.name!r})"

    def __hash__(self) -> int:
        return hash(self.name)

    @property
    def handle(self) -> "str | Game":
        """What `Level.game` and `Brief.game` hold: the name of one of our games, or a designer's game itself."""
        return self if self.definition or self.base else self.name

    def extended(self, name: str, *blocks: Block) -> "Game":
        """This game with more blocks, under a new name.

        A file holds no code, so it stores only that name, and opens in a program that has made the game again.
        """
        names = [stat.name for block in (*self.blocks, *blocks) for stat in block.stats]
        if len(set(names)) < len(names):
            raise WhyrlError(f"Each statistic needs a name of its own, but they are {', '.join(names)}.")
        EXTENDED[name] = replace(self, name=name, blocks=(*self.blocks, *blocks), definition="", base=self)
        return EXTENDED[name]

    @cached_property
    def tiles(self) -> tuple[str, ...]:
        return tuple(tile.name for tile in self.palette)

    @property
    def words(self) -> list[str]:
        """The tiles, as a designer calls them."""
        if "floor" in map(str.lower, self.tiles):
            return list(self.tiles)
        return ["floor" if name == "empty" else name for name in self.tiles]

    @property
    def start(self) -> tuple[float, ...]:
        """Each tile's share of a random level."""
        return tuple(tile.share for tile in self.palette)

    def random_tiles(self, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
        return np.searchsorted(np.cumsum(self.start[:-1]), rng.random(shape))

    @cached_property
    def stats(self) -> tuple[Stat, ...]:
        """In the order in which they are measured."""
        return tuple(stat for block in self.blocks for stat in block.stats)

    @cached_property
    def numbers(self) -> dict[str, int]:
        """Each statistic's place in `stats`."""
        return {stat.name: number for number, stat in enumerate(self.stats)}

    @cached_property
    def block_of(self) -> dict[str, Block]:
        """The block that measures each statistic."""
        return {stat.name: block for block in self.blocks for stat in block.stats}

    @cached_property
    def twins(self) -> tuple[int, ...]:
        """For each tile, the first one that plays the same part in every rule."""
        roles = [[block.role(tile) for block in self.blocks] for tile in range(len(self.palette))]
        return tuple(roles.index(role) for role in roles)

    @property
    def channels(self) -> int:
        """Two tiles need no one-hot code."""
        return 1 if len(self.palette) == 2 else len(self.palette)


EXTENDED: dict[str, Game] = {}  # By name, the games that this program has made with `Game.extended`.


def mask(tiles: Iterable[int]) -> int:
    """A set of tiles as the bits of a number, for a block's settings."""
    return sum(1 << tile for tile in set(tiles))


def closed(wanted: Range) -> tuple[int, int]:
    low, high = wanted
    return low, FAR if high is None else high


def within(figure: int, wanted: Range) -> bool:
    low, high = closed(wanted)
    return low <= figure <= high


def check_size(size: Any) -> Size:
    if not isinstance(size, tuple | list | np.ndarray) or len(size) != 2:
        raise WhyrlError(f"A level's size is (rows, columns), not {size!r}.")
    return whole_number("A level's height", size[0], 1, MAX_SIDE), whole_number("A level's width", size[1], 1, MAX_SIDE)


def is_cell(at: Any, size: tuple[int, ...]) -> bool:
    return isinstance(at, tuple | list) and len(at) == 2 and at[0] in range(size[0]) and at[1] in range(size[1])


def size_text(size: Any) -> str:
    return f"{size[0]}x{size[1]}"
