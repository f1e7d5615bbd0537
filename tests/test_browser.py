"""The viewer and the studio in Chromium: what is drawn, and what is said."""

import os
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from networks import FINISHED, finished
from playwright.sync_api import expect, sync_playwright
from test_command import WHYRL
from test_show import with_spots
from torch import nn

import whyrl

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    program = os.environ.get("CHROMIUM") or shutil.which("chromium")
    if not program and not os.environ.get("CI"):
        pytest.skip("needs Chromium on the PATH, or in $CHROMIUM")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def page(browser):
    faults = []
    with browser.new_context(viewport={"width": 1360, "height": 860}) as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on(
            "console",
            lambda message: message.type == "error" and "400" not in message.text and faults.append(message.text),
        )
        page.on(
            "request",
            lambda request: (
                request.url.startswith(("file:", "data:", "blob:", "http://127.0.0.1:")) or faults.append(request.url)
            ),
        )
        yield page
    assert faults == []


def view(page, tmp_path, results, link=""):
    whyrl.save(results, tmp_path / "run.html")
    page.goto((tmp_path / "run.html").as_uri() + link)
    page.wait_for_selector("body[data-step]")


def at_step(page, step):
    expect(page.locator("body")).to_have_attribute("data-step", str(step))


def colour(canvas, y, x):
    """At a share of the canvas's height and width, once the page has drawn."""
    script = """async (c, [y, x]) => {
        await new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)));
        return [...c.getContext("2d").getImageData(x * c.width, y * c.height, 1, 1).data].slice(0, 3);
    }"""
    return canvas.evaluate(script, [y, x])


def point(canvas, y, x):
    box = canvas.bounding_box()
    return {"x": x * box["width"], "y": y * box["height"]}


def test_a_known_map_lights_the_right_pixels(page, tmp_path, enduro, drive):
    view(page, tmp_path, with_spots(whyrl.explain(enduro, drive)), "#step=40")
    at_step(page, 40)
    canvas, value, advantage = page.locator(".stage canvas"), (24.5 / 84, 45.5 / 84), (66.5 / 84, 24.5 / 84)
    assert (colour(canvas, *value), colour(canvas, *advantage)) == ([255, 48, 48], [40, 255, 80])
    canvas.hover(position=point(canvas, *advantage))
    expect(page.locator("#tip")).to_have_text("input pixel [66, 24] value ≈ 0 advantage ≈ 0.01")
    page.get_by_role("button", name="value 99%").click()
    assert colour(canvas, *value)[0] < 150
    page.check("#colourblind")
    assert colour(canvas, *advantage) == [255, 176, 0]
    page.fill("#opacity", "0")
    assert colour(canvas, 20.5 / 210, 80.5 / 160) == drive.frames[40, 20, 80].tolist()
    page.get_by_role("button", name="Agent's input").click()
    assert colour(canvas, *value) == [drive.observations[40, -1, 24, 45]] * 3


def test_playing_stepping_and_names_as_text(page, tmp_path, enduro, drive):
    name = "</script><img src=x onerror=alert(1)><!-- /* scripts */"
    results = [replace(whyrl.explain(enduro, drive, method), agent=name) for method in ("argmax", "grad-cam")]
    results[1].maps[1] = 0
    view(page, tmp_path, results)
    expect(page.locator("h1")).to_have_text(name)
    expect(page.locator("h3")).to_have_text(["argmax", "grad-cam"])
    page.keyboard.press("ArrowRight")
    at_step(page, 1)
    expect(page.locator(".note:visible")).to_have_text("Empty map")
    expect(page.locator(".bar.chosen")).to_have_text(
        f"{drive.action_names[drive.actions[1]]}{results[0].outputs[1, drive.actions[1]]:.2f}"
    )
    assert page.url.endswith("#step=1")
    page.locator(".moment").last.click()
    at_step(page, page.locator(".moment").last.inner_text())
    page.fill("#scrub", "60")
    at_step(page, 60)
    page.click("#play")
    at_step(page, 69)
    expect(page.locator("#play")).to_have_text("Play")


def test_levels_vectors_and_notebooks(page, tmp_path, zelda):
    result = whyrl.explain(zelda, [finished((6, 10))])
    result.maps[:] = 0
    result.maps[0, 2, 3] = 0.5
    view(page, tmp_path, result)
    assert colour(page.locator(".stage canvas"), 2.5 / 7, 3.07 / 11) == pytest.approx([84, 10, 92], abs=2)
    assert min(colour(page.locator(".stage canvas"), 2.5 / 7, 4.07 / 11)) > 200

    agent = whyrl.load(nn.Linear(4, 2), env="CartPole-v1")
    result = whyrl.explain(agent, whyrl.record(agent, steps=5), "gradient")
    result.maps[:] = 1, 0, -1, 0
    page.goto("about:blank")
    page.set_content(result._repr_html_())
    frame = page.frame_locator("iframe")
    frame.locator("#forward").click()
    expect(frame.locator("#counter")).to_have_text("Step 1 of 4")
    canvas = frame.locator(".stage canvas")
    assert (colour(canvas, 38 / 160, 0.45), colour(canvas, 106 / 160, 0.2)) == ([255, 176, 0], [64, 156, 255])
    expect(frame.locator("#screen canvas")).to_be_visible()


@pytest.fixture(scope="module")
def address():
    with subprocess.Popen(
        [WHYRL, "studio", "--port", "0", "--no-browser"], stdout=subprocess.PIPE, text=True
    ) as server:
        yield server.stdout.readline().split()[4]
        server.terminate()


@pytest.fixture
def studio(page, address):
    page.goto(address)
    page.wait_for_selector("body[data-ready]")
    page.set_input_files("#file", {"name": "a.txt", "mimeType": "text/plain", "buffer": FINISHED.encode()})
    expect(page.locator("#checks-title")).to_have_text("Checklist · 8 of 8 met")
    return page


def cell(page, row, column):
    return point(page.locator("#board"), (row + 0.5) / 7, (column + 0.5) / 11)


def paint(page, tool, row, column):
    page.locator("#palette").get_by_role("button", name=tool).click()
    page.click("#board", position=cell(page, row, column))
    page.wait_for_selector("body[data-ready]")


def test_a_second_key_changes_the_checklist_and_survives_a_reload(studio):
    unmet = studio.locator("#checks .unmet")
    studio.locator("#palette").get_by_role("button", name="Key").click()
    studio.hover("#board", position=cell(studio, 0, 8))
    expect(studio.locator("#tip")).to_contain_text("✗ There are 2 keys")
    paint(studio, "Key", 0, 8)
    expect(unmet).to_have_text("There are 2 keys; a level needs exactly 1.")
    expect(studio.locator("#sentence")).to_contain_text("It will most likely")
    assert colour(studio.locator("#board"), 4.2 / 7, 1.69 / 11) == [224, 49, 43]
    studio.reload()
    expect(unmet).to_have_count(1)
    studio.click("#undo")
    expect(unmet).to_have_count(0)
    studio.keyboard.press("Control+Shift+Z")
    expect(unmet).to_have_count(1)
    with studio.expect_download() as download:
        studio.select_option("#save", "csv")
    assert whyrl.Level.load(download.value.path(), "zelda").stats()["key"] == 2


def test_running_branching_and_exporting(studio, tmp_path):
    paint(studio, "Key", 0, 8)
    paint(studio, "Lock", 4, 1)
    paint(studio, "Agent", 0, 8)
    studio.check("#greedy")
    studio.click("#run")
    expect(studio.locator("#status")).to_have_text("This level meets every criterion.")
    with studio.expect_download() as download:
        studio.select_option("#save", "json")
    assert whyrl.Level.load(download.value.path()).tiles[4, 1] == 3
    with studio.expect_download() as download:
        studio.click("#export")
    download.value.save_as(tmp_path / "run.html")
    studio.fill("#scrub", "0")
    expect(studio.locator("#checks .unmet")).to_have_count(1)
    studio.click("#step")
    expect(studio.locator("#counter")).to_have_text("Step 1 of 1")
    studio.goto((tmp_path / "run.html").as_uri())
    expect(studio.locator("h3")).to_have_text(["action-based", "reward-based"])


def test_criteria_stuck_agents_and_bad_files(studio):
    studio.click("summary")
    studio.get_by_label("Enemies, at least").fill("3")
    studio.keyboard.press("Tab")
    expect(studio.locator("#checks .unmet")).to_have_text("There are 2 enemies; a level needs 3 to 5.")
    studio.set_input_files("#file", {"name": "a.txt", "mimeType": "text/plain", "buffer": b"...\n.?.\n..."})
    expect(studio.locator("#error")).to_contain_text("row 2, column 2")
    studio.evaluate("locks => { work.now.locks = locks }", np.arange(77).tolist())
    studio.check("#greedy")
    studio.click("#run")
    expect(studio.locator("#status")).to_contain_text("stuck in a loop")
