"""How often the level generators finish, how good the forecast is, and how quick `suggest` is."""

import time
from difflib import SequenceMatcher
from functools import cache
from itertools import combinations

import numpy as np

import whyrl
from benchmarks.timing import table
from whyrl.levels.checklist import route
from whyrl.levels.games import CHANGES_IN_PLAY, GAMES
from whyrl.levels.games.zelda import DOOR, KEY, PLAYER
from whyrl.papers.damage import KINDS, damage

RUNS = 200
FIRST_SEED = 2_000_000
PCG_BENCHMARK = {  # Khalifa et al. (2025). It has no rule on how near an enemy may be.
    "zelda-v0": ((7, 11), (2, 4), 18),
    "zelda-enemies-v0": ((7, 11), (9, 15), 18),
    "zelda-large-v0": ((12, 18), (6, 10), 30),
}
load = cache(whyrl.load)


def runs(agent, ask, count=RUNS):
    """The episodes, and the shares finished at all and within gym-pcgrl's budget. `ask(rng)` gives the settings."""
    episodes, changes = [], []
    for seed in range(FIRST_SEED, FIRST_SEED + count):
        settings = ask(np.random.default_rng(seed))
        episode = whyrl.record(load(agent), seed=seed, **settings)
        tiles = np.stack([level.tiles for level in episode.levels])
        finished = not episode.levels[-1].problems(settings.get("criteria"))
        assert "locks" not in settings or (tiles == tiles[0])[:, settings["locks"]].all()
        changes.append((tiles[1:] != tiles[:-1]).sum() / tiles[0].size if finished else np.inf)
        episodes.append(episode)
    return episodes, f"{np.isfinite(changes).mean():.1%}", f"{np.mean(np.array(changes) <= CHANGES_IN_PLAY):.1%}"


def path_text(level, *, to_key_twice):
    """The benchmark's form of a solution: its cells as text, mirrored so that it starts at the top left."""
    cells, (rows, columns) = route(level.tiles, level.facts), level.tiles.shape
    if to_key_twice and cells:
        cells = 2 * cells[: [level.tiles[cell] for cell in cells].index(KEY) + 1]
    flip_rows, flip_columns = (cells[0][0] > rows / 2, cells[0][1] > columns / 2) if cells else (False, False)
    return "".join(f"{columns - 1 - c if flip_columns else c},{rows - 1 - r if flip_rows else r}|" for r, c in cells)


def diversity(levels, *, to_key_twice):
    """The share left when the level with the most look-alikes is dropped until all paths differ by 30%."""
    texts = [path_text(level, to_key_twice=to_key_twice) for level in levels]
    alike = np.zeros((len(texts), len(texts)), bool)
    for a, b in combinations(range(len(texts)), 2):
        alike[a, b] = alike[b, a] = 1 - SequenceMatcher(None, texts[a], texts[b]).ratio() < 0.3
    kept = len(texts)
    while alike.any():
        worst = alike.sum(1).argmax()
        alike[worst] = alike[:, worst] = False
        kept -= 1
    return f"{kept / len(texts):.2f}"


def pcg_benchmark():
    rows = []
    for task, (size, enemies, walk) in PCG_BENCHMARK.items():
        settings = {"size": size, "criteria": {"enemies": enemies, "path-length": (walk, None)}}
        episodes, *shares = runs("zelda-controllable", lambda _, settings=settings: settings)
        levels = [episode.levels[-1] for episode in episodes[:100]]
        rows.append([task, *shares, diversity(levels, to_key_twice=False), diversity(levels, to_key_twice=True)])
    table("PCG Benchmark", ["task", "finished", "within 40%", "diversity", "as its code has it"], rows)


def random_zelda(rng):
    rows, columns = int(rng.integers(7, 17)), int(rng.integers(7, 21))
    enemies = int(rng.integers(rows * columns // 16 + 2))
    criteria = {
        "enemies": (enemies, enemies + int(rng.integers(4))),
        "nearest-enemy": (int(rng.integers(2, 7)), None),
        "path-length": (int(rng.integers(10, 3 * (rows + columns) // 2 + 1)), None),
    }
    return {"size": (rows, columns), "criteria": criteria}


@cache
def finished_zelda(count=200):
    """Levels by `zelda`, so that no controllable generator repairs its own work."""
    levels = (whyrl.record(load("zelda"), seed=seed).levels[-1] for seed in range(count))
    return np.stack([level.tiles for level in levels if not level.problems()])


@cache
def damaged():
    return damage(finished_zelda(), 30, np.random.default_rng(0))


def locked_repair(rng):
    """The wrong tile itself is locked, and so is a fifth of the other floor and wall."""
    case = rng.integers(len(damaged().tiles))
    tiles = damaged().tiles[case]
    locks = (rng.random(tiles.shape) < 0.2) & (tiles < PLAYER)
    locks.flat[damaged().cells[case]] = True
    level = whyrl.Level("zelda", tiles)
    return {"level": level, "locks": locks} if whyrl.suggest(level, locks=locks, count=1) else locked_repair(rng)


def path_of(least, most, slack):
    def ask(rng):
        length = int(rng.integers(least, most + 1))
        return {"criteria": {"path-length": (length, None if slack is None else length + slack)}}

    return ask


def blank(game, **criteria):
    return lambda _: {"level": whyrl.Level(game, np.zeros(GAMES[game].size, int)), "criteria": criteria}


TASKS = {
    "zelda-controllable": {
        "7x7 to 16x20, random criteria": random_zelda,
        "repairs around locks": locked_repair,
        "from bare floor": blank("zelda"),
    },
    "zelda": {"repairs around locks": locked_repair},
    "binary-controllable": {
        "a path of at least 20 to 80": path_of(20, 80, None),
        "a path of exactly 20 to 80": path_of(20, 80, 0),
        "a path of at least 100": path_of(100, 100, None),
    },
    "sokoban-controllable": {
        "5x5": lambda _: {},
        "7x7": lambda _: {"size": (7, 7)},
        "6x6, two crates, 25 moves": lambda _: {"size": (6, 6), "criteria": {"crate": 2, "sol-length": (25, None)}},
    },
}


def finishing(agents=TASKS):
    rows = ([agent, task, *runs(agent, ask)[1:]] for agent in agents for task, ask in TASKS[agent].items())
    table(f"Levels finished, of {RUNS}", ["agent", "task", "finished", "within 40%"], rows)


def forecasts():
    """On levels with one fault: whether the top tile is the next one changed, and whether the reason is that fault."""
    cases, rng, rows = damaged(), np.random.default_rng(0), []
    levels = [whyrl.Level("zelda", tiles, rng.integers(tiles.shape)) for tiles in cases.tiles]
    extra = np.isin(cases.tiles.reshape(len(levels), -1)[np.arange(len(levels)), cases.cells], (PLAYER, KEY, DOOR))
    for name in ("zelda", "zelda-controllable"):
        changed = np.array([first_change(whyrl.record(load(name), level=level, seed=1)) for level in levels])
        results = {m: whyrl.explain(load(name), levels, m) for m in ("action-based", "reward-based", "forecast")}
        hits = [result.maps.reshape(len(levels), -1).argmax(1) == changed for result in results.values()]
        faults = [level.problems()[0][1:-1] for level in levels]
        sentences = [str(reason) for reason in results["forecast"].reasons]
        named = [fault in sentence for fault, sentence in zip(faults, sentences, strict=True)]
        cause = [fault in sentence.split(". ")[0] for fault, sentence in zip(faults, sentences, strict=True)]
        for label, chosen in (("an extra player, key or door", extra), (f"all {len(KINDS)} kinds", slice(None))):
            shares = (f"{np.mean(np.array(found)[chosen]):.0%}" for found in (*hits, named, cause))
            rows.append([name, f"{label} ({len(changed[chosen])})", *shares])
    table("One fault", ["agent", "levels", *results, "names the fault", "as its reason"], rows)


def first_change(episode):
    differences = np.stack([level.tiles != episode.levels[0].tiles for level in episode.levels])
    changed = np.flatnonzero(differences[differences.any((1, 2)).argmax()])
    return changed[0] if len(changed) else -1


def suggestions():
    rows, rng = [], np.random.default_rng(0)
    for game, size, criteria in (
        ("zelda", (7, 11), {}),
        ("zelda", (16, 20), {}),
        ("binary", (16, 20), {"path-length": (100, None)}),
        ("sokoban", (5, 5), {}),
        ("sokoban", (16, 20), {}),
    ):
        seconds, counts = [], []
        for _ in range(21):
            level = whyrl.Level(game, GAMES[game].random_tiles(size, rng))
            began = time.process_time()
            counts.append(len(whyrl.suggest(level, criteria=criteria)))
            seconds.append(time.process_time() - began)
        rows.append([game, f"{size[0]}x{size[1]}", np.mean(counts[1:]), np.median(seconds[1:]), max(seconds[1:])])
    table("suggest, on 20 random levels", ["game", "size", "levels found", "median seconds", "most"], rows)


def main():
    pcg_benchmark()
    finishing()
    forecasts()
    suggestions()
