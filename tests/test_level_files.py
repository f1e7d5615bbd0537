"""Level files: as people type them, as other tools write them, and as we save them."""

import base64
import gzip
import itertools
import json
import zlib
from pathlib import Path

import numpy as np
import pytest
from fuzz import ldtk_project
from networks import FINISHED, finished

from whyrl import Level, WhyrlError
from whyrl.levels import files
from whyrl.levels.game_file import as_data, as_game
from whyrl.levels.games import GAMES

CAVE = as_game(Path(__file__).parents[1] / "examples/cave.toml")
GRID = FINISHED.strip()
IDS = [[str(tile) for tile in row] for row in finished().tiles]
NAMES = [[GAMES["zelda"].tiles[tile] for tile in row] for row in finished().tiles]


def joined(rows, mark=","):
    return "\n".join(mark.join(row) for row in rows)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + GRID.lower().replace("\n", "\r\n") + "\r\n\r\n",
        "My dungeon, level 1\n\n" + GRID.replace("\n", "  \n\n"),
        "\n".join(f"    {' '.join(row)}" for row in GRID.split()),
        "\n".join(["#" * 13, *(f"#{row}#" for row in GRID.replace(".", " ").split("\n")), "#" * 13]),
        joined(IDS, ""),
        f"```csv\n{joined(IDS)}\n```\n",
        "My level 01\n" + GRID,
        joined(IDS, " "),
        "sep=;\n" + joined(IDS, ";") + "\n;;;;\n",
        joined([["Level 1", *[""] * 11], *([*row, ""] for row in IDS)], "\t"),
        joined([["", *map(str, range(11))], *([str(n), *row] for n, row in enumerate(IDS))]),
        joined([[f"{cell}.0" for cell in row] for row in IDS], ", "),
        joined([list("ABCDEFGHIJK"), *NAMES]),
        joined([[f'"{cell.title()}"' for cell in row] for row in NAMES]),
        json.dumps(finished().tiles.tolist()),
        json.dumps({"Game": "Zelda", "Tiles": NAMES}),
        json.dumps({"tiles": GRID.split()}),
        GRID.replace("\n", "\n\n", 1),
        "Dead sea\n=====\n# The first level\n" + GRID + "\nby Zoë",
        GRID.replace(".", " "),
        "\n".join(row.rstrip() for row in GRID.replace(".", " ").split("\n")),
        joined(NAMES).replace("empty", ""),
        joined([*([*row, ""] for row in NAMES), [""] * 12]).replace("empty", ""),
        joined([["My cave", *[""] * 10], *NAMES], ";").replace("empty", ""),
        joined([list(map(str, range(11))), *IDS]),
        joined([[f"V{n}" for n in range(11)], *IDS]),
        joined([[str(n), *row] for n, row in enumerate(IDS, 1)]),
        joined([["", *map(str, range(11))], *([str(n), *row] for n, row in enumerate(NAMES))]).replace("empty", ""),
        joined([["", "", *row, ""] for row in [[""] * 11, *NAMES]]),
        joined([["", *row, ""] for row in GRID.split()], "|"),
        joined([["", *map(str, range(11))], [], *([str(n), *row] for n, row in enumerate(IDS))]),
        GRID.replace(".", " ").replace("\n", " \n"),
    ],
)
def test_files_as_people_write_them(tmp_path, text):
    (tmp_path / "level").write_bytes(text.encode())
    assert Level.load(tmp_path / "level", "zelda") == finished(None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GRID.replace(".K.......B.", ".K......B."), "row 5 has 10 tiles.*column 11"),
        (GRID.replace("P.", "P?"), "row 1, column 2 holds '\\?'"),
        (joined(NAMES).replace("door", "dor"), "row 7, column 1 holds 'dor'"),
        (joined(NAMES).replace("empty", "emtpy", 4), "row 1, column 2 holds 'emtpy'"),
        (GRID.replace("P..........", "*" * 11), "row 1, column 1 holds '\\*'"),
        (joined(IDS).replace("3", ""), "row 5, column 2"),
        ('{"game": "sokoban", "tiles": [[0]]}', "sokoban level"),
        ('{"version": 3, "tiles": [[0]]}', "Upgrade"),
        ("[[0, 1]", "JSON"),
        ("." * (2**23 + 1), "limit"),
        (GRID.replace("P..........", "Pqrstuvzyqq"), "row 1, column 2 holds 'q'"),
        (GRID.replace("P....", "P1..."), "row 1, column 2 holds '1', an id among symbols"),
        (joined(NAMES).replace("empty", "").replace("player", "hero"), "row 1, column 1 holds 'hero'"),
        (joined(IDS).replace("0", "-1"), "holds '-1'.*Tiled"),
        (f"{GRID}\n\n{GRID}", "it holds 2 levels"),
        ("wwwww\nwww4ww\nwA..w\nwwwww", "row 2 has 6 tiles"),
        (f"{GRID}\n{'-' * 11}\n{GRID}", "it holds 2 levels"),
        (joined([*NAMES, [""] * 11, *NAMES]).replace("empty", ""), "it holds 2 levels"),
        ("PK\x03\x04", r"\.xlsx.*CSV"),
        ("GIF89a", "an image.*CSV"),
        ("<html></html>", "not a Tiled map"),
        ('{"game": "other.toml", "tiles": [[0]]}', "Unknown game"),
        ('{"tiles": [[0]], "locks": [[1, 1]]}', "locks"),
        ("\t" * 5000 + "P", "40,001 columns"),
        ("." * 100_001, "100,001 characters on one line"),
        ("\n" * 200_001, "200,001 lines"),
        (json.dumps([[[0]]] * 10_001), "10,001 levels"),
        ("P.\n" * 129, "from 1 to 128"),
        ("<map>" + "<group/>" * 200_000, "200,001 XML tags"),
        ('<!DOCTYPE map [<!ENTITY a "b">]><map/>', "entities"),
    ],
    ids=lambda value: value[:20],
)
def test_faulty_files_say_where(tmp_path, text, message):
    (tmp_path / "level.txt").write_text(text)
    with pytest.raises(WhyrlError, match=f"level.txt.*{message}"):
        Level.load(tmp_path / "level.txt", "zelda")


def rows(level):
    return str(level).split()


def summary(text, game, number=None):
    reading = files.parse(text, files.Request(as_game(game)))
    return reading.summary(reading.level(number), number)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_any_usual_encoding(tmp_path, encoding):
    (tmp_path / "level.txt").write_bytes(f"Zoë’s café\n{GRID}".encode(encoding))  # noqa: RUF001
    with files.opened(tmp_path / "level.txt", files.Request(GAMES["zelda"])) as reading:
        assert np.array_equal(reading.level().tiles, finished().tiles)
        assert "Zoë’s café" in reading.notes[0]  # noqa: RUF001


@pytest.mark.parametrize(
    "text", [",,\nP,,\n,K,\n,,\n", "\t\t\nP\t\t\n\tK\t\n\t\t\n", "   \nP  \n K \n   \n", ",,\nplayer\n,key\n,,"]
)
def test_rows_and_columns_of_nothing_but_blank_floor_stay(text):
    assert rows(Level.parse(text, "zelda")) == ["...", "P..", ".K.", "..."]


@pytest.mark.parametrize(
    ("text", "game", "said"),
    [
        ("0,1\n2,0", "zelda", "Read '0' as floor, '1' as wall and '2' as player."),
        ("wwww\nwA2w\nwwww", "zelda", "Read 'w' as wall, 'A' as player and '2' as scorpion."),
        ("#@$.#", "sokoban", "Read '@' as player, '$' as crate and '.' as target."),
        ("p.#\nK.D", "zelda", "from a grid of characters."),
    ],
)
def test_signs_that_are_not_the_games_own_are_spelt_out(text, game, said):
    assert summary(text, game).removesuffix(" Its outer wall was left off, as every level has one.").endswith(said)


@pytest.mark.parametrize("title", ["", "Level 1\n"])
def test_a_row_of_ids_is_not_taken_for_one_number(title):
    assert rows(Level.parse(f"{title}0000\n0001\n0002", "zelda")) == ["....", "...#", "...P"]
    assert rows(Level.parse(f"{title}00 01\n02 00", "zelda")) == [".#", "P."]


def test_spaces_between_all_the_tiles_are_not_floor():
    assert rows(Level.parse("# # #\n# P #", "zelda")) == ["###", "#P#"]
    assert rows(Level.parse("# # #\n#   #", "zelda")) == ["#.#.#", "#...#"]


def test_a_header_that_could_be_tiles():
    header, body = "0,1,2,3,4\n", "0,0,1,0,0\n"
    assert rows(Level.parse(header + body * 5, "sokoban")) == ["..#.."] * 5
    assert "header row was skipped" in summary(header + body * 5, "sokoban")
    with pytest.raises(WhyrlError, match="could be labels or tiles"):
        Level.parse(header + body * 4, "sokoban")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("#####\n#@$.#\n#####", ["PCT"]),
        ("#@$.#", ["#PCT#"]),
        ("  ####\n###  #\n#@$ .#\n######", ["##..", "PC.T"]),
        ("__####\n###--#\n#@$-.#\n######\nTitle: Mine\nAuthor: Me", ["##..", "PC.T"]),
        ("; 1\n'Duh!'\n\n#####\n#@$.#\n#####\n\nSolution\nR", ["PCT"]),
        ("-----\n#####\n#@$.#\n#####", ["PCT"]),
        (" @$ .\n     \n#    ", None),
        ("@.C.T", ["P.C.T"]),
        ("wwwww\nwA10w\nwwwww", ["PCT"]),
        ("wwwwww\nwA*.ow\nwwwwww", ["PC.T"]),
    ],
)
def test_sokobans_notations(text, expected):
    assert rows(Level.parse(text, "sokoban")) == (expected or [".PC.T", ".....", "#...."])


@pytest.mark.parametrize(("symbol", "who"), [("*", "a crate"), ("+", "the player")])
def test_a_piece_on_a_target_is_named(symbol, who):
    with pytest.raises(WhyrlError, match=f"{who} starts on a target at row 2, column 3"):
        Level.parse(f"######\n# {symbol}$.#\n######", "sokoban")


def test_one_level_of_a_collection(tmp_path):
    path, text = (
        tmp_path / "set.sok",
        "; One\n#####\n#@$.#\n#####\n\n; Two\n#####\n#.$@#\n#####\n; Bad\n####\n#?$#\n####",
    )
    path.write_text(text)
    assert rows(Level.load(f"{path}#2", "sokoban")) == ["TCP"]
    assert summary(text, "sokoban", 2).startswith("Read level 2 of 3 (titled 'Two', 1x3) from a Sokoban (XSB) file.")
    with pytest.raises(WhyrlError, match="numbered from 1 to 3"):
        Level.load(f"{path}#0", "sokoban")
    with pytest.raises(WhyrlError, match=r"set.sok: in level 3, row 2, column 2 holds '\?'"):
        Level.load_all(path, "sokoban")


def test_other_peoples_files(shared):
    folder = shared / "levels"
    zelda = Level.load(folder / "gvgai/zelda_lvl2.txt", "zelda")
    assert zelda.tiles.shape == (7, 11)
    assert np.bincount(zelda.tiles.ravel())[2:].tolist() == [1] * 6
    for name, crates, targets in (("sokoban", 4, 2), ("realsokoban", 4, 4)):
        stats = Level.load(folder / f"gvgai/{name}_lvl0.txt", "sokoban").stats()
        assert (stats["player"], stats["crate"], stats["target"]) == (1, crates, targets)
    boxoban = np.array([level.tiles for level in Level.load_all(folder / "boxoban/boxoban-hard-000.txt", "sokoban")])
    assert boxoban.shape == (1000, 8, 8)
    assert all(((boxoban == tile).sum((1, 2)) == count).all() for tile, count in ((2, 1), (3, 4), (4, 4)))
    with pytest.warns(UserWarning, match="Left out 31 .* 1, 2, 4, 14.*starts on a target"):
        microban = Level.load_all(folder / "microban/Microban.xsb", "sokoban")
    assert len(microban) == 124
    assert all((level.tiles == 3).sum() == (level.tiles == 4).sum() > 0 for level in microban)
    assert Level.load(folder / "ldtk/Collisions.csv", "binary").tiles.sum(1).tolist()[-3:] == [3, 0, 20]
    with pytest.raises(WhyrlError, match=r"LDtk project.*Level_0\.ldtkl"):
        Level.load(folder / "ldtk/world-simplified.ldtk", "binary")


@pytest.mark.parametrize("name", ["map.tmx", "map-zlib.tmx", "map.json"])
def test_a_strange_tiled_map_needs_a_legend(shared, name):
    with pytest.raises(WhyrlError, match=r"Tiled map.*unknown: 1, 2, 3"):
        Level.load(shared / "levels/tiled" / name, "binary")
    legend = {gid: "wall" if gid % 8 == 2 else "floor" for gid in range(1, 49)}
    assert rows(Level.load(shared / "levels/tiled" / name, "binary", legend=legend)) == [".#......"] * 6


GIDS = np.array([11, 0x80000000 | 12, 0, 11, 11, 12], "<u4")
TILESET = '<tileset name="t"><tile id="0" class="Floor"/><tile id="1"><image source="art/wall.png"/></tile></tileset>'


def tiled_map(data, more=""):
    return f"""<?xml version="1.0" encoding="UTF-8"?>
    <map orientation="orthogonal" width="3" height="2" tilewidth="16" tileheight="16">
     <tileset firstgid="1"><tile id="4" type="key"/></tileset> <tileset firstgid="11" source="art/t.tsx"/>
     <layer name="Ground" width="3" height="2">{data}</layer> {more}
    </map>"""


@pytest.mark.parametrize(
    "data",
    [
        f'<data encoding="csv">\n{",".join(map(str, GIDS))}</data>',
        f'<data encoding="base64">{base64.b64encode(GIDS.tobytes()).decode()}</data>',
        f'<data encoding="base64" compression="zlib">{base64.b64encode(zlib.compress(GIDS)).decode()}</data>',
        f'<data encoding="base64" compression="gzip">{base64.b64encode(gzip.compress(GIDS.tobytes())).decode()}</data>',
        "<data>" + "".join(f'<tile gid="{gid}"/>' if gid else "<tile/>" for gid in GIDS) + "</data>",
    ],
    ids=["csv", "base64", "zlib", "gzip", "elements"],
)
def test_tiled_layers_and_objects(tmp_path, data):
    more = """<layer name="Old" visible="0" width="3" height="2"><data encoding="csv">5,5,5,5,5,5</data></layer>
    <group><objectgroup><object gid="5" x="16" y="32" width="16" height="16"/><object name="Player" x="3" y="20"/>
    <object name="Camera" x="0" y="0"/></objectgroup></group>"""
    (tmp_path / "art").mkdir()
    (tmp_path / "art/t.tsx").write_text(TILESET)
    (tmp_path / "map.tmx").write_text(tiled_map(data, more))
    with files.opened(tmp_path / "map.tmx", files.Request(GAMES["zelda"])) as reading:
        assert rows(Level.of(reading.game, reading.level())) == [".#.", "PK#"]
        assert reading.level().notes == [
            "Skipped the hidden layer 'Old' and the object 'Camera'.",
            "Cells with no tile became floor.",
        ]


@pytest.mark.parametrize(
    ("thing", "expected", "note"),
    [
        ('<object class="Wall" x="0" y="16" width="48" height="16"/>', ["...", "###"], "no tile became floor"),
        ('<object class="Wall" x="17" y="0" width="4" height="32"/>', [".#.", ".#."], "no tile became floor"),
        ('<object class="Player" x="0" y="0" width="48" height="16"/>', [".P.", "..."], "just one: 'Player'"),
        ('<object class="Wall" x="0" y="0"><polygon points="0,0 9,9 0,9"/></object>', ["..."] * 2, "object 'Wall'"),
        ('<object class="Wall" x="9" y="0" width="32" height="9" rotation="90"/>', ["..."] * 2, "object 'Wall'"),
    ],
)
def test_an_object_that_is_larger_than_a_cell(thing, expected, note):
    text = tiled_map('<data encoding="csv">0,0,0,0,0,0</data>', f"<objectgroup>{thing}</objectgroup>")
    assert rows(Level.parse(text, "zelda")) == expected
    assert note in summary(text, "zelda")


@pytest.mark.parametrize(("alignment", "expected"), [("bottomleft", ["..K", "..."]), ("topright", ["...", ".K."])])
def test_a_tile_object_hangs_from_where_its_tileset_says(alignment, expected):
    things = '<object gid="5" x="32" y="16" width="16" height="16"/><object class="Door" x="1" y="1" visible="0"/>'
    text = tiled_map('<data encoding="csv">0,0,0,0,0,0</data>', f"<objectgroup>{things}</objectgroup>")
    text = text.replace('firstgid="1"', f'firstgid="1" objectalignment="{alignment}"')
    assert rows(Level.parse(text, "zelda")) == expected


def test_a_map_may_paint_only_so_many_cells():
    def walled_over(times):
        walls = '<object class="Wall" width="128" height="128"/>' * times
        return f'<map width="128" height="128" tilewidth="1" tileheight="1"><objectgroup>{walls}</objectgroup></map>'

    assert Level.parse(walled_over(64), "zelda").tiles.all()
    with pytest.raises(WhyrlError, match="over 1,048,576 cells"):
        Level.parse(walled_over(65), "zelda")


def test_an_infinite_tiled_map_is_as_large_as_what_is_painted():
    chunks = [
        {"x": x, "y": -2, "width": 2, "height": 2, "data": data} for x, data in ((-2, [0, 1, 0, 0]), (0, [0, 0, 1, 0]))
    ]
    data = {"infinite": True, "width": 30, "height": 20, "tilewidth": 8, "tilesets": []}
    data["layers"] = [{"type": "tilelayer", "chunks": chunks}]
    assert rows(Level.parse(json.dumps(data), "binary", legend={1: "wall"})) == ["#.", ".#"]


def test_an_ldtk_project(tmp_path):
    project, path = ldtk_project(), tmp_path / "world.ldtk"
    path.write_text(json.dumps(project))
    (tmp_path / "Attic.ldtkl").write_text(json.dumps({"layerInstances": project["levels"][0]["layerInstances"][1:]}))
    assert [rows(level) for level in Level.load_all(path, "zelda")] == [["#.K", ".PK"], ["#.K", "..K"]]
    assert summary(path.read_text(), "zelda", 1).count("from an LDtk project. Skipped the object 'Torch'.")
    path.write_text(json.dumps(ldtk_project("Lava")))
    with pytest.raises(WhyrlError, match=r"unknown: 2 \('Lava'\)"):
        Level.load(f"{path}#1", "zelda")
    assert rows(Level.load(f"{path}#1", "zelda", legend={"Lava": "bat"}))[0] == "B.K"


def test_ldtk_entities_stand_on_the_cell_of_their_pivot_in_the_shifted_layer():
    project = ldtk_project("walls")
    del project["levels"][1]
    entities, integers = project["levels"][0]["layerInstances"]
    entities["entityInstances"][0]["height"] = 48
    assert rows(Level.parse(json.dumps(project), "zelda")) == ["#.K", ".PK"]
    entities["__pxTotalOffsetY"], integers["__pxTotalOffsetY"] = -8, 8
    assert rows(Level.parse(json.dumps(project), "zelda")) == ["#PK", "..K"]


def test_each_ldtk_layer_has_numbers_of_its_own():
    project = ldtk_project()
    del project["levels"][1]
    layers = project["levels"][0]["layerInstances"]
    layers.insert(1, {**layers[1], "__identifier": "Moss", "layerDefUid": 8, "intGridCsv": [0, 1, 0, 0, 0, 0]})
    layers.append({**layers[1], "__identifier": "Sky", "__gridSize": 48, "__cWid": 1, "__cHei": 1, "intGridCsv": [1]})
    text = json.dumps(project)
    with pytest.raises(WhyrlError, match=r"unknown: Moss\.1\."):
        Level.parse(text, "zelda", legend={1: "bat"})
    assert rows(Level.parse(text, "zelda", legend={"Moss.1": "bat"})) == ["#BK", ".PK"]
    assert rows(Level.parse(text, "zelda", legend={"Moss": "nothing"})) == ["#.K", ".PK"]
    only_moss = {layers[2]["__identifier"]: "nothing", "Sky": "nothing", "Moss.1": "bat"}
    assert rows(Level.parse(text, "zelda", legend=only_moss)) == [".B.", ".P."]


def test_a_level_is_not_saved_as_text_under_a_pictures_name(tmp_path):
    with pytest.raises(WhyrlError, match=r"saves no level as \.png"):
        finished().save(tmp_path / "level.png")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["level.xsb", "level.SOK"])
def test_only_sokoban_is_saved_as_xsb(tmp_path, name):
    with pytest.raises(WhyrlError, match="is for whyrl's Sokoban, and this is a zelda level"):
        finished().save(tmp_path / name)
    Level.parse("PC.\n#.T", "sokoban").save(tmp_path / name)
    assert (tmp_path / name).read_text() == "; whyrl level of 2x3\n#####\n#@$ #\n## .#\n#####\n"


def test_any_xsb_that_we_save_opens_the_same(rng):
    """Also with no floor or no crate, which tell XSB from a text grid, and at the agent's size with its wall."""
    sokoban = GAMES["sokoban"]
    for size, kinds in itertools.product([(1, 1), (3, 3), (2, 7)], itertools.combinations(range(5), 2)):
        mixed = rng.choice(kinds, size)
        for tiles in (mixed, np.pad(mixed, 1, constant_values=1)):
            text = files.contents(sokoban, files.Found(tiles), "a.xsb")["a.xsb"].decode()
            assert files.parse(text, files.Request(sokoban)).level().tiles.tolist() == tiles.tolist()


def awkward_game():
    """Its symbols are what other formats are made of."""
    names = ("empty", "a,b", "x;y", 'say "no"', "<b>", "é", "Level", "gem")
    tiles = [{"name": name, "symbol": symbol} for name, symbol in zip(names, ',;[<{1"g', strict=True)]
    return as_game({**as_data(CAVE), "tiles": tiles, "criteria": [{"name": "gems", "count": "gem", "least": 1}]})


@pytest.mark.parametrize("suffix", files.SUFFIXES)
def test_whatever_we_save_opens_the_same(tmp_path, rng, suffix):
    sizes = [None, (1, 1), (3, 1), (1, 4), (2, 2), (9, 9)]
    for game, size in itertools.product([*GAMES.values(), CAVE, awkward_game()], sizes):
        mixed = rng.integers(len(game.tiles), size=size or game.size)
        for tiles in (mixed, np.pad(mixed, 1, constant_values=1), np.full_like(mixed, mixed[0, 0])):
            level = Level(game, tiles, None if suffix in (".txt", ".csv") else (0, 0))
            for name, data in files.contents(game, files.Found(level.tiles, level.position), f"a{suffix}").items():
                assert name.endswith(".png") or Level.parse(data.decode(), game) == level
    level.save(tmp_path / f"level{suffix}")
    assert Level.load(tmp_path / f"level{suffix}", game if level.position is None else None) == level
    assert len(list(tmp_path.glob("*.png"))) == suffix.startswith(".tm")


def test_a_game_may_have_both_empty_tiles_and_floor():
    tiles = [{"name": name, "symbol": name[0]} for name in ("empty", "floor", "gem")]
    game = as_game({**as_data(awkward_game()), "tiles": tiles})
    text = files.contents(game, files.Found(np.array([[0, 1, 2]])), "a.tmx")["a.tmx"].decode()
    assert rows(Level.parse(text)) == ["efg"]


@pytest.mark.parametrize("suffix", [".json", ".tmx", ".tmj"])
def test_locks_and_criteria_are_saved(suffix):
    saved = files.Found(finished().tiles, (1, 2), [(0, 0), (6, 3)], {"enemies": [0, None]})
    text = files.contents(GAMES["zelda"], saved, f"a{suffix}")[f"a{suffix}"].decode()
    found = files.parse(text, files.Request()).level()
    assert (found.locks, found.criteria) == (saved.locks, saved.criteria)


def test_a_level_follows_its_tiles_when_the_designer_reorders_them():
    text = files.contents(CAVE, files.Found(np.array([[2, 3, 0]])), "a.json")["a.json"].decode()
    data = as_data(CAVE)
    data["tiles"][2:] = data["tiles"][:1:-1]
    assert rows(Level.parse(text, data)) == ["HG."]


@pytest.mark.parametrize("name", ["level-v1.json", "level-v2.json"])
def test_a_level_saved_by_any_release_opens(name):
    level = Level.load(Path(__file__).with_name("data") / name)
    assert (level.game, level.position, level.tiles[4].tolist()) == ("zelda", (3, 5), [0, 3, 0, 0, 0, 0, 0, 0, 0, 5, 0])
