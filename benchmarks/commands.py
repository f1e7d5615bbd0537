"""The command from cold and warm starts, each output format with its peak memory, and the viewer."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

from benchmarks.timing import table

WHYRL = str(Path(sys.executable).with_name("whyrl"))
# A fresh parent, whose own memory the child cannot inherit.
MEASURED = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def run(folder, words, note=""):
    start, settings = time.perf_counter(), {"cwd": folder, "env": {**os.environ, "NUMBA_CACHE_DIR": f"{folder}/cache"}}
    peak = int(subprocess.check_output([sys.executable, "-S", "-c", MEASURED, WHYRL, *words.split()], **settings))
    output = Path(folder, words.split()[-1])
    return (
        f"`{words}`{note}",
        time.perf_counter() - start,
        peak / 1024,
        output.stat().st_size / 1e6 if output.exists() else "",
    )


def commands(folder):
    yield run(folder, "--help")
    for words in ("explain enduro --steps 1000 -o run.html", "explain zelda -o level.html"):
        yield run(folder, words, ", first run")
        yield run(folder, words)
    yield run(folder, "explain enduro --steps 1 -m argmax -o one.png")
    yield run(folder, "explain enduro --steps 1000 -m argmax -o map.png")
    for suffix in ("mp4", "npz"):
        yield run(folder, f"explain enduro --steps 1000 -o run.{suffix}")
    yield run(folder, "show run.npz -o again.html")
    yield run(folder, "explain enduro --steps 10000 -o long.html")


TIMED = """async (steps) => {
    const times = [];
    for (const step of steps) {
        const start = performance.now();
        await show(step);
        times.push(performance.now() - start);
    }
    return times;
}"""


def pages(folder):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for name, steps in (("run", 1000), ("long", 10_000)):
            start = time.perf_counter()
            page.goto(Path(folder, f"{name}.html").as_uri())
            page.wait_for_selector("body[data-step]")
            yield f"viewer, {steps:,} steps: open", 1000 * (time.perf_counter() - start), ""
            for kind, visits in (("step", range(200)), ("jump", range(0, steps, steps // 30))):
                times = page.evaluate(TIMED, list(visits))
                yield f"viewer, {steps:,} steps: {kind}", np.median(times), max(times)


def main():
    with tempfile.TemporaryDirectory() as folder:
        table("The whole command", ["whyrl ...", "seconds", "peak memory, MB", "output, MB"], commands(folder))
        table("In Chromium", ["", "median, ms", "worst, ms"], pages(folder))
