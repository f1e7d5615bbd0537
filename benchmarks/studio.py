"""The studio: what its server takes for each answer, and a whole edit in Chromium."""

import json
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

from benchmarks.timing import table
from whyrl.studio.catalogue import Catalogue
from whyrl.studio.desk import Desk

CAVE = Path(__file__).parents[1] / "examples/cave.toml"
CASES = [
    ("zelda", "zelda", (7, 11)),
    ("zelda", "zelda", (16, 20)),
    ("zelda", "zelda-controllable", (16, 20)),
    ("binary", "binary-controllable", (16, 20)),
    ("sokoban", "sokoban-controllable", (5, 5)),
    ("cave", None, (16, 20)),
    ("zelda", "zelda-controllable", (50, 64)),
]


def edited(requests, choice, size):
    """Finished levels with one tile painted over, as a designer's mostly are. Failing that, random ones."""
    rng = np.random.default_rng(0)
    level = requests["random"]({**choice, "size": size})
    finished = requests["suggest"]({**choice, "level": level})["levels"] or [level["tiles"]]
    for _ in range(9):
        tiles = np.array(finished[0])
        tiles[tuple(rng.integers(size))] = rng.integers(1, tiles.max() + 1)
        yield {**choice, "level": {**level, "tiles": tiles.tolist()}}


def median_ms(answer, drafts, **more):
    times = []
    for draft in drafts:
        start = time.process_time()
        json.dumps(answer({**draft, **more}))
        times.append(time.process_time() - start)
    return 1000 * statistics.median(times)


def answers():
    desk = Desk(Catalogue([CAVE]))
    desk.rng, requests = np.random.default_rng(0), desk.requests()
    for game, agent, size in CASES:
        drafts = list(edited(requests, {"game": game, "agent": agent}, size))
        yield (
            f"{agent or game}, {size[0]}x{size[1]}",
            median_ms(requests["check"], drafts),
            median_ms(requests["analyse"], drafts) if agent else "",
            median_ms(requests["survey"], drafts, map="action-based") if agent and max(size) <= 40 else "",
            median_ms(requests["survey"], drafts, map="reward-based"),
            median_ms(requests["suggest"], drafts[:3]),
            median_ms(requests["run"], drafts[:3], seed=0) if agent else "",
        )


EDITS = """async ([game, agent, size]) => {
    await choose(game, agent);
    work.restart(await ask("random", { size }));
    await update();
    const times = [];
    for (let step = 0; step < 40; step++) {
        const start = performance.now();
        work.remember();
        work.edit({ tiles: withTile(work.entry.tiles, step % size[0], (3 * step) % size[1], step % 2) });
        const answered = update();
        const drawn = performance.now();
        await answered;
        times.push([drawn - start, performance.now() - start]);
        await new Promise(requestAnimationFrame);
    }
    return times;
}"""


def edits():
    command = [Path(sys.executable).with_name("whyrl"), "studio", "zelda", CAVE, "--port", "0", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server, sync_playwright() as playwright:
        try:
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            page.goto(server.stdout.readline().split()[4])
            page.wait_for_selector("body[data-ready]")
            for game, agent, size in CASES:
                drawn, answered = np.array(page.evaluate(EDITS, [game, agent, size])).T
                name = f"{agent or game}, {size[0]}x{size[1]}"
                yield name, np.median(drawn), np.median(answered), np.quantile(answered, 0.9)
        finally:
            server.terminate()


def main():
    header = ["checklist", "forecast and reason", "action-based", "reward-based", "suggestions", "a whole run"]
    table("The studio's server, median CPU ms", ["agent and size", *header], answers())
    header = ["the board", "with checklist, map and reason", "the same, 90th percentile"]
    table("An edit in Chromium, median ms", ["agent and size", *header], edits())
