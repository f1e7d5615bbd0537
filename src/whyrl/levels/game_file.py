"""A designer's own game: a TOML file, or the same as plain data inside an agent, an episode or a level."""

import itertools
import json
import os
import tomllib
from dataclasses import replace
from pathlib import Path
from typing import Any

from PIL import ImageColor

from whyrl.core.errors import WhyrlError
from whyrl.core.files import PathLike, check_version, reading
from whyrl.levels.blocks import Areas, Count, Distance, Kind, Walk
from whyrl.levels.drawings import DRAWINGS
from whyrl.levels.entries import Entry, nearest, shown
from whyrl.levels.game import EMPTY, EXTENDED, FAR, MAX_SIDE, MAX_TILES, WALL, Block, Game, Range, Stat, Tile, Tiles
from whyrl.levels.games import GAMES, game_named
from whyrl.levels.nouns import plural
from whyrl.levels.pictures import PNG_URL, embedded, opened
from whyrl.levels.text import decoded

VERSION = 1
MAX_BYTES = 2**20
MAX_DOTS = 5000  # The memory that tomllib takes for a dotted key grows with the square of its length.
MAX_CRITERIA, MAX_STOPS = 32, 12
GAME_KEYS = ("name", "size", "tiles", "criteria", "version")
TILE_KEYS = ("symbol", "colour", "picture", "walkable", "plural", "share")
WEIGHTS = {"count": 3, "areas": 5, "walk": 1, "distance": 2}  # By block, as in Zelda.
CRITERION_KEYS = (*WEIGHTS, "least", "most", "exactly", "avoid", "weight")
TOML_ADVICE = {"Invalid value": ' Text goes in straight quotes, as in "#".', "Unescaped": " Write a path with /."}


def as_game(game: Any) -> Game:
    """One of our games by name, or a designer's from its file or its data."""
    if isinstance(game, dict):
        return build(game)
    if is_game_file(game):
        return read(game)
    return game_named(game)


def as_data(game: Game) -> Any:
    """What `as_game` makes the same game from, fit for JSON."""
    if game.base:
        return {"python": game.name}
    return json.loads(game.definition) if game.definition else game.name


def is_game_file(source: Any) -> bool:
    return isinstance(source, os.PathLike | str) and os.fspath(source).lower().endswith(".toml")


def read(path: PathLike) -> Game:
    with reading(path, "a game file", MAX_BYTES) as file:
        text = decoded(file.read_bytes())
        if text.count(".") > MAX_DOTS:
            raise WhyrlError(f"it has over {MAX_DOTS:,} dots, which is more than any game needs. Shorten it.")
        try:
            data = tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            advice = "".join(words for start, words in TOML_ADVICE.items() if str(error).startswith(start))
            raise WhyrlError(f"it is not valid TOML: {error}.{advice}") from error
        return build(data, file)


def build(data: dict[str, Any], file: Path | None = None) -> Game:
    """Only a game that comes from a `file` may name pictures, which lie beside it."""
    if list(data) == ["python"]:
        return _extended(str(data["python"]))
    top = Entry("", data, GAME_KEYS)
    check_version(data.get("version", VERSION), VERSION)
    name, size = top.name("name", file.stem if file else None), _size(top)
    if name.lower() in GAMES:
        raise top.fault("name", f'is {name!r}, like one of our games. Choose another, as in name = "my {name}"')
    tiles = top.tables("tiles", TILE_KEYS, MAX_TILES)
    criteria = top.tables("criteria", CRITERION_KEYS, MAX_CRITERIA)
    palette = _palette(tiles, file)
    nouns = [Kind((n,), word, _many(word, entry)) for n, (word, entry) in enumerate(tiles.items())]
    walkable = tuple(number for number, tile in enumerate(palette) if tile.walkable)
    blocks = tuple(_block(label, entry, nouns, walkable) for label, entry in criteria.items())
    definition = {  # Lists, since JSON need not keep the order of a table.
        "version": VERSION,
        "name": name,
        "size": size,
        "tiles": [{"name": tile.name, **tiles[tile.name].data, "picture": tile.picture} for tile in palette],
        "criteria": [{"name": label, **entry.data} for label, entry in criteria.items()],
    }
    return Game(name, palette, size, 2 * max(size), blocks, definition=json.dumps(definition, sort_keys=True))


def _extended(name: str) -> Game:
    if name not in EXTENDED:
        raise WhyrlError(f"Its game, {shown(name)}, has blocks written in Python. First run the code that makes it.")
    return EXTENDED[name]


def _size(top: Entry) -> tuple[int, int]:
    size = top.data.get("size")
    if not isinstance(size, list | tuple) or len(size) != 2:
        raise top.fault("size", f"must be [rows, columns], as in size = [8, 12], not {shown(size)}")
    sides = Entry("size", {"rows": size[0], "columns": size[1]}, ("rows", "columns"))
    return sides.whole("rows", 0, 1, MAX_SIDE), sides.whole("columns", 0, 1, MAX_SIDE)


def _palette(entries: dict[str, Entry], file: Path | None) -> tuple[Tile, ...]:
    if len(entries) < 2:
        raise WhyrlError("tiles needs at least two entries: first the floor, then the wall.")
    usual_shares = [0.6, 0.3, *[min(0.02, 0.2 / len(entries))] * (len(entries) - 2)]
    tiles: list[Tile] = []
    for number, (name, entry) in enumerate(entries.items()):
        tile = Tile(
            name,
            _symbol(entry, tiles, [other for other in entries if other != name]),
            entry.number("share", usual_shares[number], 0, 100),
            entry.flag("walkable", number != WALL),
            picture=_picture(entry, file),
            colour=_colour(entry),
        )
        if number == EMPTY and not tile.walkable:
            raise entry.fault("walkable", "is false, but the first tile is the floor. Put your floor first")
        if number == WALL and tile.walkable:
            raise entry.fault("walkable", "is true, but the second tile is the wall. Put your wall second")
        tiles.append(tile)
    total = sum(tile.share for tile in tiles)
    if not total:
        raise WhyrlError("tiles all have a share of 0, so no random level can be made. Raise one.")
    return tuple(replace(tile, share=tile.share / total) for tile in tiles)


def _symbol(entry: Entry, earlier: list[Tile], other_names: list[str]) -> str:
    symbol = entry.data.get("symbol")
    if not isinstance(symbol, str) or len(symbol) != 1 or symbol.isspace() or not symbol.isprintable():
        raise entry.fault("symbol", f'must be one visible character in quotes, as in "#", not {shown(symbol)}')
    owners = [tile.name for tile in earlier if tile.symbols == symbol]
    owners += [name for name in other_names if name.lower() == symbol.lower()]
    if owners:
        raise entry.fault("symbol", f"is {symbol!r}, which already stands for {owners[0]}. Give each tile its own")
    return symbol


def _colour(entry: Entry) -> str:
    if "colour" not in entry:
        return ""
    try:
        return "#{:02x}{:02x}{:02x}".format(*ImageColor.getrgb(entry["colour"].strip())[:3])
    except (ValueError, AttributeError, TypeError) as error:
        raise entry.fault("colour", f'must be like "#8b5a2b" or "teal", not {shown(entry["colour"])}') from error


def _picture(entry: Entry, file: Path | None) -> str:
    picture = entry.data.get("picture", "")
    if not isinstance(picture, str):
        raise entry.fault("picture", f"must be a file's name in quotes, not {shown(picture)}")
    if not picture or picture in DRAWINGS:
        return picture
    try:
        if picture.startswith(PNG_URL):
            opened(picture)
            return picture
        if file is None or "." not in picture:
            raise WhyrlError(f"it is neither an image file nor one of whyrl's drawings: {', '.join(DRAWINGS)}.")
        return embedded(file.parent / picture.replace("\\", "/"))
    except WhyrlError as error:
        raise WhyrlError(f"{entry.key('picture')} is {shown(picture)}: {error}") from error


def _many(name: str, entry: Entry) -> str:
    return entry.name("plural") if "plural" in entry else plural(name)


def _block(name: str, entry: Entry, nouns: list[Kind], walkable: Tiles) -> Block:
    chosen = [key for key in WEIGHTS if key in entry]
    if len(chosen) != 1:
        raise WhyrlError(f"{entry.path} needs just one of {', '.join(WEIGHTS)}, and it has {len(chosen)}.")
    (key,) = chosen
    stats = (Stat(name, entry.number("weight", WEIGHTS[key], 0, 1000), _wanted(entry)),)
    if "avoid" in entry and key in ("count", "areas"):
        raise entry.fault("avoid", f"is for a walk or a distance, not for {key}")
    if key == "count":
        return Count(stats, _kind(entry, key, entry[key], nouns))
    if key == "areas" and entry[key] == "walkable":
        return Areas(stats, walkable)
    if key == "areas":
        kind = _kind(entry, key, entry[key], nouns)
        return Areas(stats, kind.tiles, kind.one)
    avoided = _kind(entry, "avoid", entry["avoid"], nouns).tiles if "avoid" in entry else ()
    passable = tuple(tile for tile in walkable if tile not in avoided)
    if key == "walk":
        return Walk(stats, _stops(entry, key, MAX_STOPS, nouns), passable)
    start, end = _stops(entry, key, 2, nouns)
    return Distance(stats, start, end, passable)


def _wanted(entry: Entry) -> Range:
    if "exactly" in entry:
        if "least" in entry or "most" in entry:
            raise entry.fault("exactly", "cannot go with least or most. Keep one or the other")
        return (entry.whole("exactly", 0, 0, FAR),) * 2
    if "least" not in entry and "most" not in entry:
        raise WhyrlError(f"{entry.path} does not say what a level needs. Add least, most or exactly, as in least = 1.")
    least = entry.whole("least", 0, 0, FAR)
    return least, entry.whole("most", 0, least, FAR) if "most" in entry else None


def _stops(entry: Entry, key: str, most: int, nouns: list[Kind]) -> tuple[Kind, ...]:
    given = entry[key]
    if not isinstance(given, list) or not 2 <= len(given) <= most:
        number = "2" if most == 2 else f"2 to {most}"
        raise entry.fault(key, f'must list {number} tiles, as in ["hero", "exit"], not {shown(given)}')
    stops = tuple(_kind(entry, key, stop, nouns) for stop in given)
    for stop, following in itertools.pairwise(stops):
        if set(stop.tiles) & set(following.tiles):
            raise entry.fault(key, f"goes from {stop.one} to {following.one}, in no steps. Name different tiles")
    return stops


def _kind(entry: Entry, key: str, given: Any, nouns: list[Kind]) -> Kind:
    """One tile by its name, or any of a list of them."""
    names = given if isinstance(given, list) else [given]
    known = {noun.one.lower(): noun for noun in nouns}
    if not names or not all(isinstance(name, str) for name in names):
        raise entry.fault(key, f"must be a tile's name in quotes, or a list of them, not {shown(given)}")
    for name in names:
        if name.strip().lower() not in known:
            hint = nearest(name, [*known, "walkable"] if key == "areas" else list(known))
            raise entry.fault(key, f"names {shown(name)}, which is no tile.{hint} The tiles are {', '.join(known)}")
    kinds = list(dict.fromkeys(known[name.strip().lower()] for name in names))
    one, many = " or ".join(kind.one for kind in kinds), " or ".join(kind.many for kind in kinds)
    return Kind(tuple(kind.tiles[0] for kind in kinds), one, many)
