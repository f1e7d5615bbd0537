"""Remakes docs/images: `python docs/pictures.py`. Needs the dev extra and Chromium."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

import whyrl
from whyrl.methods.table import METHODS
from whyrl.show.panels import panels_for
from whyrl.show.pictures import panel
from whyrl.show.text import stack

IMAGES = Path(__file__).with_name("images")
STEP = 224
LEVEL = """
..#.....#..
P.#.##..#.K
..#..#.....
..##.#.##..
.....#..#B.
#.S#.##.#..
...#..K.#.D
"""


def figures(agent, episode):
    results = [
        whyrl.explain(agent, episode[STEP : STEP + 1].unplayed(), name) for name in METHODS if "based" not in name
    ]
    panels = [panel(panels_for([result])[0], 0) for result in results]
    Image.fromarray(stack([stack(panels[i : i + 5], 1, 10) for i in (0, 5, 10)], 0)).save(IMAGES / "methods.png")
    level = whyrl.Level.parse(LEVEL, "zelda")
    level.position = 6, 6
    whyrl.save([whyrl.explain("zelda", [level], name) for name in METHODS if "based" in name], IMAGES / "levels.png")


def pages(agent, episode, folder):
    whyrl.save([whyrl.explain(agent, episode, name) for name in ("z+", "argmax", "contrast")], folder / "run.html")
    command = [Path(sys.executable).with_name("whyrl"), "studio", "--port", "0", "--no-browser"]
    with sync_playwright() as playwright, subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1360, "height": 806}, color_scheme="dark")
        page.goto(f"{(folder / 'run.html').as_uri()}#step={STEP}")
        page.wait_for_selector("body[data-step]")
        page.screenshot(path=IMAGES / "viewer.png")
        page.emulate_media(color_scheme="light")
        page.goto(server.stdout.readline().split()[4])
        page.wait_for_selector("body[data-ready]")
        page.evaluate(
            "async text => { work.restart({ ...await ask('open', { text }), position: [6, 6] }); await update() }",
            LEVEL,
        )
        page.screenshot(path=IMAGES / "studio.png")
        server.terminate()


if __name__ == "__main__":
    enduro = whyrl.load("enduro")
    played = whyrl.record(enduro, steps=600)
    with tempfile.TemporaryDirectory() as scratch:
        figures(enduro, played)
        pages(enduro, played, Path(scratch))
