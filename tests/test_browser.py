"""The viewer in Chromium: what is drawn, and what is said."""

from dataclasses import replace

import pytest
from browsing import colour, point
from networks import finished
from playwright.sync_api import expect
from test_show import with_spots
from torch import nn

import whyrl


def view(page, tmp_path, results, link=""):
    whyrl.save(results, tmp_path / "run.html")
    page.goto((tmp_path / "run.html").as_uri() + link)
    page.wait_for_selector("body[data-step]")


def at_step(page, step):
    expect(page.locator("body")).to_have_attribute("data-step", str(step))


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
