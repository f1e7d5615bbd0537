"""The blocks that games are built from, and designers' own games."""

import copy
import json
import pickle
import re
import subprocess
import sys
from collections import deque
from dataclasses import dataclass, replace
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from networks import finished
from PIL import Image
from test_shortcuts import edit_rewards

from whyrl import Level, WhyrlError, suggest
from whyrl.levels import art, paths
from whyrl.levels.blocks import Areas, Count, Distance, Kind, Walk
from whyrl.levels.brief import Brief
from whyrl.levels.checklist import checklist, route
from whyrl.levels.game import Block, Finding, Game, Stat, Tile
from whyrl.levels.game_file import as_game
from whyrl.levels.games import GAMES
from whyrl.levels.measure import Meter, statistics
from whyrl.levels.nouns import plural
from whyrl.levels.scope import Scope
from whyrl.studio.catalogue import Catalogue
from whyrl.studio.desk import Desk

CAVE = Path(__file__).parents[1] / "examples/cave.toml"
ALL_GAMES = [*GAMES, CAVE]
STEPS = ((0, -1), (0, 1), (-1, 0), (1, 0))


def grid(game, rows):
    return Level.parse(rows.replace(" ", "\n"), game)


def sparse_levels(game, rng, count, size):
    """Mostly floor, so that the walks have something to measure."""
    kinds = len(as_game(game).tiles)
    return np.where(rng.random((count, *size)) < 0.7, 0, rng.integers(1, kinds, (count, *size))).astype(np.int8)


def slow_walk(tiles, stops, passable):
    """Breadth first over (cell, stops visited, whether it is standing on the last of them)."""
    queue = deque((cell, 1, 0) for cell in np.ndindex(tiles.shape) if tiles[cell] in stops[0])
    seen = set()
    while queue:
        (row, column), visited, steps = queue.popleft()
        if visited == len(stops):
            return steps
        for down, right in STEPS:
            near = row + down, column + right
            if near[0] not in range(len(tiles)) or near[1] not in range(tiles.shape[1]):
                continue
            for now, allowed in ((visited + 1, stops[visited]), (visited, passable)):
                if tiles[near] in allowed and (near, now) not in seen:
                    seen.add((near, now))
                    queue.append((near, now, steps + 1))
    return None


def slow_figure(block, tiles):
    if isinstance(block, Count):
        return np.isin(tiles, block.kind.tiles).sum()
    if isinstance(block, Areas):
        return len(paths.areas(tiles, block.tiles))
    if isinstance(block, Walk):
        return slow_walk(tiles, [stop.tiles for stop in block.stops], block.passable) or 0
    assert isinstance(block, Distance)
    return slow_walk(tiles, [block.start.tiles, block.end.tiles], block.passable) or tiles.size


def test_blocks_equal_their_slow_twins(rng):
    brief = Brief(CAVE)
    for size in ((1, 1), (1, 9), (5, 6), (8, 12)):
        levels = sparse_levels(CAVE, rng, 60, size)
        for tiles, figures in zip(levels, statistics(brief, levels).tolist(), strict=True):
            assert figures == [slow_figure(block, tiles) for block in brief.facts.blocks]
            assert not figures[-1] or len(route(tiles, brief.facts)) == figures[-1] + 1


def test_zeldas_walk_equals_its_slow_twin(rng):
    """A walk that stops at the key counts one step less than it took."""
    brief, ends = Brief("zelda", (4, 5), {"regions": (0, None)}), set()
    for _ in range(80):
        tiles = (rng.random((4, 5)) < 0.3).astype(np.int8)
        tiles.flat[rng.choice(20, 3, replace=False)] = 2, 3, 4
        to_key, whole = (slow_walk(tiles, stops, (0, 2, 3)) for stops in ([(2,), (3,)], [(2,), (3,), (4,)]))
        figures = Meter(brief).figures(tiles)
        assert (figures["path-length"], figures["door-reachable"]) == (whole or (to_key or 1) - 1, bool(whole))
        ends.add((bool(to_key), bool(whole)))
    assert len(ends) == 3


def test_binarys_route_is_as_long_as_its_statistic(rng):
    for tiles in sparse_levels("binary", rng, 40, (6, 7)):
        assert len(route(tiles, GAMES["binary"])) - 1 == Level("binary", tiles).stats()["path-length"]


def test_the_outer_wall_is_not_counted():
    data = json.loads(as_game(CAVE).definition)
    data["criteria"] = [{"name": "rocks", "count": "rock", "least": 1}, {"name": "heaps", "areas": "rock", "most": 1}]
    assert grid(data, "#.# #..").stats() == {"rocks": 3, "heaps": 2}


def test_a_designers_rewards_equal_measuring_each_edit_afresh(rng):
    brief, levels = Brief(CAVE, (4, 5)), sparse_levels(CAVE, rng, 10, (4, 5))
    low, high, weights = brief.reward_table.T

    def shortfall(figures):
        return np.maximum(np.maximum(low - figures, figures - high), 0)

    for tiles, rewards in zip(levels, edit_rewards(levels, brief), strict=True):
        edits = np.tile(tiles, (*rewards.shape, 1, 1))
        for row, column, tile in np.ndindex(rewards.shape):
            edits[row, column, tile, row, column] = tile
        after = shortfall(statistics(brief, edits.reshape(-1, 4, 5)))
        assert np.array_equal(rewards.ravel(), (shortfall(statistics(brief, tiles[None])) - after) @ weights)


@pytest.mark.parametrize("game", ALL_GAMES, ids=lambda game: Path(game).stem)
def test_the_checklist_agrees_with_the_environments_goal(game, rng):
    brief = Brief(game, (4, 5))
    levels = sparse_levels(game, rng, 150, (4, 5))
    stats, names = statistics(brief, levels), [stat.name for stat in brief.facts.stats]
    goals = brief.goal_ranges(stats)
    within = (goals[..., 0] <= stats) & (stats <= goals[..., 1])
    for tiles, row in zip(levels, within, strict=True):
        for check in checklist(tiles, brief):
            assert check.met == row[names.index(brief.tested_on[check.criterion])] or not check.measured


@pytest.mark.parametrize("game", ALL_GAMES, ids=lambda game: Path(game).stem)
def test_statistics_stay_right_while_an_environment_plays(game, rng):
    env = gymnasium.make_vec("whyrl/Zelda-Wide-v0", 16, game=game, size=(3, 4), change_percentage=1)
    env.reset(seed=0)
    for _ in range(100):
        env.step(rng.integers(env.single_action_space.n, size=16))
        assert np.array_equal(env.boards.stats, statistics(Brief(game), env.boards.tiles))


def test_a_level_may_have_no_enemies_if_the_criteria_say_so():
    level, brief = finished(), Brief("zelda", criteria={"enemies": 0})
    level.tiles[4, 9] = 0
    assert edit_rewards(level.tiles[None], brief)[0, 6, 5, 0] == 1  # For erasing the last one.
    level.tiles[6, 5] = 0
    assert level.problems({"enemies": 0}) == []
    assert level.stats()["nearest-enemy"] == 0


def test_too_few_of_a_tile_are_not_to_blame():
    for wanted, blame in (((3, 5), "none"), ((0, 1), "each")):
        checks = checklist(finished().tiles, Brief("zelda", criteria={"enemies": wanted}))
        assert [check.blame for check in checks if not check.met] == [blame]


def test_a_walled_in_door_does_not_pass_the_walk():
    level = finished()
    level.tiles[5, 0] = 1
    (walk,) = [check for check in checklist(level.tiles, Brief("zelda")) if check.criterion == "path-length"]
    assert (walk.met, walk.sentence) == (False, "The path needs a door that can be reached.")


def test_a_designers_checklist():
    level = grid(CAVE, "H..^~~ .###.~ .G#..G ~.#..^")
    assert level.problems() == [
        "There are 2 separate areas; a level needs exactly 1.",
        "There are 2 separate areas of water; a level needs exactly 1.",
        "The nearest lava is 3 steps from the ladder; a level needs at least 5.",
        "The walk from the ladder to the water and on to the gem and on to the ladder takes 8 steps; "
        "a level needs at least 24.",
    ]
    assert [problem.cells for problem in level.problems()][1:3] == [[(3, 0)], [(0, 3)]]
    assert "No gem can be reached from the water." in grid(CAVE, "H~#G").problems({"expedition": (0, 50)})


@pytest.fixture
def cave(tmp_path):
    def write(old="", new=""):
        assert old in CAVE.read_text()
        (tmp_path / "cave.toml").write_text(CAVE.read_text().replace(old, new, 1), encoding="utf-8")
        return tmp_path / "cave.toml"

    return write


def test_a_game_travels_whole_with_its_pictures(cave, tmp_path):
    Image.new("RGBA", (300, 300), "red").save(tmp_path / "gem.png")
    brief = Brief(cave('colour = "#b04fd6"', 'picture = "gem.png"'), criteria={"gems": 3})
    level = grid(brief.game, "HG .#")
    level.save(tmp_path / "level.json")
    stored = json.dumps(brief.settings(), sort_keys=True)
    (tmp_path / "gem.png").unlink()
    assert Brief(**json.loads(stored)) == brief == replace(brief) == pickle.loads(pickle.dumps(brief))
    assert Level.load(tmp_path / "level.json") == level == Level(level.game, level.tiles)
    assert art.draw(level).getpixel((96, 32)) == (255, 0, 0)


@pytest.mark.parametrize("many", ["弗富", "tas d’été", "👩\u200d💻 bits"])  # noqa: RUF001
def test_a_game_file_in_any_language(cave, many):
    assert f"There are no {many};" in " ".join(grid(cave("tiles of water", many), "H").problems())


def test_the_manual_builds_the_example_game(tmp_path):
    parts = re.findall(r"```toml\n(.*?)```", (CAVE.parents[1] / "docs/own-game.md").read_text(), re.S)
    (tmp_path / "cave.toml").write_text("\n".join(parts[:2]))
    assert grid(tmp_path / "cave.toml", "H.#").problems() == []
    (tmp_path / "cave.toml").write_text("\n".join(parts))
    assert as_game(tmp_path / "cave.toml") == as_game(CAVE)


def test_a_picture_has_a_limit(cave, tmp_path):
    Image.new("1", (4097, 1)).save(tmp_path / "gem.png")
    with pytest.raises(WhyrlError, match="4097x1 pixels, over the limit"):
        Brief(cave('colour = "#b04fd6"', 'picture = "gem.png"'))


def test_a_large_game_is_practised_at_sizes_that_exist(cave, rng):
    assert max(max(Scope.around(Brief(cave("[8, 12]", "[100, 100]"))).sizes(9, rng))) <= 128


def test_plurals():
    nouns = ("gem", "enemy", "key", "torch", "hero", "wolf", "deep water")
    assert " ".join(map(plural, nouns)) == "gems enemies keys torches heroes wolves tiles of deep water"


def test_stored_data_cannot_name_a_file(cave, tmp_path):
    data = Brief(cave()).settings()["game"]
    Image.new("RGB", (8, 8)).save(tmp_path / "gem.png")
    data["tiles"][3]["picture"] = str(tmp_path / "gem.png")
    with pytest.raises(WhyrlError, match=r"tiles\.gem\.picture"):
        Brief(data)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("size = [8, 12]", "", r"size must be \[rows, columns\]"),
        ("[8, 12]", "[8, 500]", "size.columns must be a number from 1 to 128"),
        ("size =", 'name = "Zelda"\nsize =', "name is 'Zelda', like one of our games"),
        ('symbol = "G"', 'symbol = "H"', "tiles.gem.symbol is 'H', which already stands for ladder"),
        ('symbol = "G"', 'symbol = "gem"', "tiles.gem.symbol must be one visible character"),
        ('symbol = "G"', "symbol = “G”", "not valid TOML.*line 17"),
        ('"#b04fd6"', '"purpel"', "tiles.gem.colour must be like"),
        ('colour = "#b04fd6"', 'picture = "gem.png"', "tiles.gem.picture is 'gem.png'.*no such file"),
        ("walkable = false", 'walkable = "no"', "tiles.water.walkable must be true or false"),
        ("walkable = false", "walkible = false", "tiles.water.walkible is not a key here. Did you mean 'walkable'"),
        ('symbol = "#"', 'symbol = "#"\nwalkable = true', "tiles.rock.walkable is true, but the second tile"),
        ("[tiles.gem]", '[tiles."=gem"]', "not start with ="),
        ('count = "gem"', 'count = "gems"', "criteria.gems.count names 'gems', which is no tile. Did you mean 'gem'"),
        ('count = "gem"', "", "criteria.gems needs just one of count, areas, walk, distance"),
        ("[tiles.gem]", "[tiles.La_va]", "tiles.lava is there twice, but for case"),
        ("most = 4", "max = 4", "criteria.gems.max is not a key here. Did you mean 'most'"),
        ("least = 24", "least = 24\nsize = [5, 5]", "expedition.size is not a key here. It goes at the top"),
        ("most = 4", "most = 1", "criteria.gems.most must be a number from 2 to"),
        ("least = 24", "a." * 5000 + "b = 1", "over 5,000 dots"),
        ('["ladder", "water", "gem", "ladder"]', str(["gem", "lava"] * 6 + ["gem"]), "must list 2 to 12 tiles"),
        ("[tiles.gem]", "".join(f"[tiles.t{n}]\n" for n in range(27)) + "[tiles.gem]", "tiles has 33 entries"),
        ("least = 24", "least = 2.5", "criteria.expedition.least must be a whole number"),
        ("least = 24", "", "criteria.expedition does not say what a level needs"),
        ('["ladder", "lava"]', '["ladder"]', "criteria.safety.distance must list 2 tiles"),
        ('["ladder", "lava"]', '["lava", "lava"]', "criteria.safety.distance goes from lava to lava"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_in_a_game_file_is_named_by_key(cave, old, new, message):
    with pytest.raises(WhyrlError, match=f"cave.toml: .*{message}"):
        Brief(cave(old, new))


def mirrored_cells(grid, pitch, settings, work, figures):
    figures[0] = 0
    for cell in range(len(grid)):
        row, column = divmod(cell, pitch)
        figures[0] += grid[cell] != grid[row * pitch + pitch - 1 - column]


@dataclass(frozen=True)
class Lopsided(Block):
    kernel = mirrored_cells

    def describe(self, name, tiles, figures, wanted):
        return Finding(f"{figures[name]} tiles differ from their mirror image")


def test_python_can_add_a_block():
    game = as_game(CAVE).extended("mirror cave", Lopsided((Stat("lopsided", 1, (0, 0)),)))
    level = grid(game, "H.H G.~")
    assert level.problems()[-1] == "2 tiles differ from their mirror image; a level needs exactly 0."
    only = Brief(game, weights={stat.name: 0 for stat in game.stats[:-1]})
    assert edit_rewards(level.tiles[None], only)[0, 1, 2].tolist() == [0, 0, 0, 2, 0, 0]
    assert Brief(**json.loads(json.dumps(only.settings()))) == only


def test_a_game_of_our_own_is_one_definition_and_one_entry(monkeypatch, tmp_path):
    palette = Tile("sand", ".", 0.7), Tile("reef", "#", 0.2, walkable=False), Tile("pearl", "o", 0.1)
    pearls = Count((Stat("pearls", 3, (2, 2)),), Kind((2,), "pearl", "pearls"))
    monkeypatch.setitem(GAMES, "reef", Game("reef", palette, size=(2, 3), crop=6, blocks=(pearls,)))
    level = grid("reef", "o#. ...")
    assert level.problems() == ["There is 1 pearl; a level needs exactly 2."]
    assert [found.stats() for found in suggest(level)] == [{"pearls": 2}] * 3
    level.save(tmp_path / "reef.tmx")
    assert Level.load(tmp_path / "reef.tmx") == level
    env = gymnasium.make("whyrl/Zelda-Wide-v0", game="reef")
    env.reset(options={"level": level})
    assert env.step(3 * 5 + 2)[1:3] == (3, True)
    assert Desk(Catalogue(["reef"])).setup({})["art"]["names"] == ["sand", "reef", "pearl"]


def test_a_meter_works_in_another_process():
    meter = copy.deepcopy(Meter(Brief("zelda")))
    code = "import pickle, sys; meter, tiles = pickle.load(sys.stdin.buffer); print(meter.statistics(tiles).tolist())"
    sent = pickle.dumps((meter, finished().tiles[None]))
    result = subprocess.run([sys.executable, "-c", code], input=sent, capture_output=True, check=True)
    assert json.loads(result.stdout) == meter.statistics(finished().tiles[None]).tolist()
