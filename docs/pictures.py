"""Remakes docs/images: `python docs/pictures.py [NAME ...]`. Needs the dev extra and Chromium."""

import io
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import sync_playwright

import whyrl
from whyrl.core.hindsight import losses_of
from whyrl.methods.table import METHODS
from whyrl.show.marks import enlarged
from whyrl.show.panels import panels_for
from whyrl.show.pictures import grid, panel, picture
from whyrl.show.story import Story

IMAGES = Path(__file__).with_name("images")
FOR_LEVELS = ("forecast", "action-based", "reward-based")
LEVEL = """
..#.....#..
P.#.##..#.K
..#..#.....
..##.#.##..
.....#..#B.
#.S#.##.#..
...#..K.#.D
"""


def explained(game, steps):
    """As `whyrl explain` does."""
    agent = whyrl.load(game)
    episode = whyrl.record(agent, steps=steps)
    return whyrl.review(agent, [whyrl.explain(agent, episode, method) for method in ("objects", "argmax")])


def clearest_car(objects):
    """The step at which one other car alone decides most."""

    def effect(step):
        parts = objects.reasons[step].parts
        alone = len(parts) == 1 and objects.reasons[step].instead is not None
        return parts[0].effect if alone and parts[0].name.startswith("the car") else 0

    return max(range(len(objects)), key=effect)


@contextmanager
def tab(height, scheme):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser.new_page(viewport={"width": 1280, "height": height}, color_scheme=scheme)


def screenshot(page):
    return np.asarray(Image.open(io.BytesIO(page.screenshot())).convert("RGB"))


def page_at(results, step, height, scheme):
    with tempfile.TemporaryDirectory() as folder, tab(height, scheme) as page:
        path = Path(folder, "run.html")
        whyrl.save(results, path)
        page.goto(f"{path.as_uri()}#step={step}")
        page.wait_for_selector("body[data-step]")
        return screenshot(page)


def reason():
    results = explained("enduro", 600)
    return page_at(results, clearest_car(results[0]), 756, "dark")


def viewer():
    results = explained("mspacman", 1000)
    loss = next(loss for loss in losses_of(results[0].episode) if loss.step is not None)
    return page_at(results, loss.step + 1, 1020, "light")


def methods():
    objects, _ = explained("enduro", 600)
    step = clearest_car(objects)
    state, others = objects.episode[step : step + 1], METHODS.keys() - {"objects", "shapley", *FOR_LEVELS}
    results = [whyrl.explain("enduro", state, name) for name in METHODS if name in others]
    panels = [panel(panels_for([result])[0], 0) for result in [objects[step : step + 1], *results]]
    sheet = Image.fromarray(enlarged(grid(panels, 5), 2000, 1100))
    return np.asarray(sheet.quantize(256, kmeans=50).convert("RGB"))  # Fewer colours make a smaller file.


def levels():
    level = whyrl.Level.parse(LEVEL, "zelda")
    level.position = 6, 5
    return picture(Story(panels_for([whyrl.explain("zelda", [level], name) for name in FOR_LEVELS])), 0)


def studio():
    command = [Path(sys.executable).with_name("whyrl"), "studio", "zelda", "--port", "0", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server, tab(800, "light") as page:
        try:
            page.goto(server.stdout.readline().split()[4])
            page.wait_for_selector("body[data-ready]")
            page.set_input_files("#file", {"name": "level.txt", "mimeType": "text/plain", "buffer": LEVEL.encode()})
            page.wait_for_selector("body[data-ready] #read")
            return screenshot(page)
        finally:
            server.terminate()


if __name__ == "__main__":
    makers = {make.__name__: make for make in (reason, viewer, methods, levels, studio)}
    for name in sys.argv[1:] or makers:
        Image.fromarray(makers[name]()).save(IMAGES / f"{name}.png", optimize=True)
