"""The viewer in a browser: what is drawn, and what is said."""

from dataclasses import replace

import numpy as np
import pytest
from browsing import colour, point
from networks import finished
from playwright.sync_api import expect
from showing import LOSS, with_a_mistake, with_reasons, with_spots
from torch import nn
from worlds import played

import whyrl

VALUE, ADVANTAGE = (24.5 / 84, 45.5 / 84), (66.5 / 84, 24.5 / 84)


@pytest.fixture(scope="module")
def result(enduro, drive):
    return whyrl.explain(enduro, drive)


@pytest.fixture(scope="module")
def address(result, tmp_path_factory):
    """A page with known maps, reasons and a mistake."""
    path = tmp_path_factory.mktemp("page") / "run.html"
    with_reasons(with_a_mistake(with_spots(result))).save(path)
    return path.as_uri()


def visit(page, address):
    page.goto(address)
    page.wait_for_selector("body[data-step]")


def view(page, tmp_path, results, **options):
    whyrl.save(results, tmp_path / "run.html", **options)
    visit(page, (tmp_path / "run.html").as_uri())


def at_step(page, step):
    expect(page.locator("body")).to_have_attribute("data-step", str(step))


def python_draws(result, step, place, palette="paper"):
    pixels = result.overlay(step, palette=palette)
    return pytest.approx(pixels[int(place[0] * pixels.shape[0]), int(place[1] * pixels.shape[1])].tolist(), abs=6)


def test_a_known_map_gets_the_colours_that_python_gives_it(page, address, result, drive):
    spots = with_reasons(with_spots(result))
    visit(page, f"{address}#step=50")
    canvas = page.locator(".stage canvas")
    assert [colour(canvas, *place) for place in (VALUE, ADVANTAGE)] == [
        python_draws(spots, 50, place) for place in (VALUE, ADVANTAGE)
    ]
    canvas.hover(position=point(canvas, *ADVANTAGE))
    expect(page.locator("#tip")).to_have_text("Input pixel [66, 24] value ≈ 0 advantage ≈ 0.01")
    page.check("#colourblind")
    assert colour(canvas, *VALUE) == python_draws(spots, 50, VALUE, "colourblind")
    page.get_by_role("button", name="value 99%").click()
    assert colour(canvas, *VALUE)[0] < 120
    page.fill("#opacity", "0")
    assert colour(canvas, 20.5 / 210, 80.5 / 160) == drive.frames[50, 20, 80].tolist()
    page.check("#own-input")
    assert colour(canvas, *VALUE) == [drive.observations[50, -1, 24, 45]] * 3


def test_the_screen_is_exact_and_the_reason_is_outlined_on_it(page, address, drive):
    visit(page, f"{address}#step=63")
    script = "async () => [...(await dataAt(63)).screen]"
    assert np.array_equal(page.evaluate(script), drive.frames[63].ravel())
    expect(page.locator("#headline")).to_have_text("Reason 63.")
    expect(page.locator(".chip")).to_have_text("the red car")
    expect(page.locator("#kinds .meter")).to_have_text(["car75%", "road25%"])
    screen = page.locator("#real")
    left_edge = 40 / 160 - 4 / screen.bounding_box()["width"]
    assert colour(screen, 110 / 210, left_edge) == [255, 255, 255]


def test_a_mistake_plays_beside_what_would_have_happened(page, address):
    visit(page, address)
    expect(page.locator("#other")).to_be_hidden()
    page.locator("#moments .mistake").click()
    at_step(page, LOSS.step)
    expect(page.locator("#loss")).to_have_text(str(LOSS))
    assert colour(page.locator("#other"), 0.5, 0.5) == [255, 0, 255] != colour(page.locator("#real"), 0.5, 0.5)
    page.fill("#scrub", str(LOSS.lost_at))
    expect(page.locator("#events")).to_have_text("Lost a life")
    page.fill("#scrub", str(LOSS.step + len(LOSS.frames)))
    expect(page.locator("#other")).to_be_hidden()


def test_playing_stepping_and_names_as_text(page, tmp_path, enduro, drive):
    name = "</script><img src=x onerror=alert(1)><!-- /* scripts */"
    results = [replace(whyrl.explain(enduro, drive, method), agent=name) for method in ("argmax", "grad-cam")]
    results[1].maps[1] = 0
    view(page, tmp_path, results, palette="colourblind")
    expect(page.locator("#colourblind")).to_be_checked()
    expect(page.locator("h1")).to_have_text(name)
    expect(page.locator("h3")).to_have_text(["argmax", "grad-cam"])
    page.keyboard.press("ArrowRight")
    at_step(page, 1)
    expect(page.locator(".note:visible")).to_contain_text("Empty map")
    action = drive.actions[1]
    expect(page.locator(".meter.chosen")).to_have_text(
        f"{drive.action_names[action]}{results[0].outputs[1, action]:.2f}best"
    )
    page.wait_for_url("**#step=1")
    page.fill("#scrub", "60")
    page.click("#play")
    at_step(page, 69)
    expect(page.locator("#play")).to_have_text("Play")


def test_space_plays_after_any_click_and_the_address_keeps_up(page, address):
    visit(page, address)
    page.select_option("#speed", "0.25")
    for target in ("#moments button", "#forward", "#colourblind", "button.key >> nth=0", "#scrub"):
        page.click(target)
        page.keyboard.press("Space")
        expect(page.locator("#play")).to_have_text("Pause")
        page.keyboard.press("Space")
        expect(page.locator("#play")).to_have_text("Play")
    expect(page.locator("#colourblind")).to_be_checked()
    page.keyboard.press("Home")
    page.keyboard.press("Space")
    page.wait_for_function("() => /step=([2-9]|[12][0-9])$/.test(location.hash) && timer")
    page.keyboard.press("]")
    at_step(page, LOSS.step)
    page.focus("#back")
    page.keyboard.press("Tab")
    page.keyboard.press("Tab")
    page.keyboard.press("Space")  # A button that was reached with Tab is pressed by it.
    at_step(page, LOSS.step + 1)
    expect(page.locator("#play")).to_have_text("Play")


def test_after_back_the_controls_agree_with_the_picture(page, address, result):
    visit(page, f"{address}#step=5")
    page.check("#colourblind")
    page.keyboard.press("ArrowRight")
    page.wait_for_url("**#step=6")
    page.goto("about:blank")
    page.go_back()
    at_step(page, 6)
    palette = "colourblind" if page.is_checked("#colourblind") else "paper"
    assert colour(page.locator(".stage canvas"), *VALUE) == python_draws(
        with_reasons(with_spots(result)), 6, VALUE, palette
    )
    assert page.input_value("#scrub") == "6"


def test_on_a_phone_a_touch_reads_a_value_that_follows_the_step(browser, tmp_path, result):
    spots = with_reasons(with_spots(result[:3]))
    spots.streams["value"][1] /= 2
    with browser.new_context(viewport={"width": 390, "height": 750}, has_touch=True, is_mobile=True) as context:
        page = context.new_page()
        view(page, tmp_path, spots)
        for first in ("#headline", "#facts", "#real"):
            expect(page.locator(first)).to_be_in_viewport(ratio=1)
        assert page.evaluate("() => $('main').scrollWidth <= innerWidth")
        canvas = page.locator(".stage canvas")
        canvas.scroll_into_view_if_needed()
        canvas.tap(position=point(canvas, *VALUE))
        expect(page.locator("#tip")).to_contain_text("value ≈ 1")
        page.tap("#forward")
        expect(page.locator("#tip")).to_contain_text("value ≈ 0.5")
        page.set_viewport_size({"width": 750, "height": 340})
        expect(page.locator("#tip")).to_be_hidden()
        assert page.locator("#transport").bounding_box()["height"] < 0.16 * 340
        expect(page.locator("#headline")).to_be_visible()


def test_four_methods_and_their_difference_fit_a_laptop(page, tmp_path, enduro, drive):
    page.set_viewport_size({"width": 1280, "height": 800})
    steps = drive[40:43]
    results = [whyrl.explain(enduro, steps, "gradient", action=action) for action in ("LEFT", "RIGHT")]
    view(page, tmp_path, [*results, *(whyrl.explain(enduro, steps, method) for method in ("z+", "argmax"))])
    bar = page.locator("#transport").bounding_box()["y"]
    boxes = [canvas.bounding_box() for canvas in page.locator(".stage canvas:visible").all()]
    assert [box["y"] + box["height"] < bar for box in boxes] == [True] * 4
    page.get_by_label("Show gradient for LEFT minus gradient for RIGHT").check()
    canvas, difference = page.locator(".stage canvas").last, results[0].maps[0] - results[1].maps[0]
    row, column = np.unravel_index(np.abs(difference).argmax(), difference.shape)
    canvas.hover(position=point(canvas, (row + 0.5) / 84, (column + 0.5) / 84))
    expect(page.locator("#tip")).to_contain_text(f"[{row}, {column}]")
    assert float(page.inner_text("#tip").split()[-1]) == pytest.approx(difference[row, column], rel=0.06)


def test_without_scripts_there_is_a_still_and_a_sentence(browser, address):
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(address)
        assert f"step {LOSS.step}: Reason {LOSS.step}." in page.inner_text("body")
        assert page.locator("#still img").bounding_box()["height"] > 400
        assert not page.is_visible("#play")


def test_a_level_page_shows_the_last_level_and_its_faults(page, tmp_path, zelda):
    result = whyrl.explain(zelda, [finished((6, 10))])
    result.maps[:] = 0
    result.maps[0, 2, 3] = 0.5
    view(page, tmp_path, result)
    assert colour(page.locator(".stage canvas"), 2.5 / 7, 3.07 / 11) == pytest.approx([84, 10, 92], abs=2)
    assert min(colour(page.locator(".stage canvas"), 2.5 / 7, 4.07 / 11)) > 200
    expect(page.locator("#verdict")).to_have_text("The level meets every criterion.")

    episode = whyrl.record(zelda, steps=3)
    view(page, tmp_path, whyrl.explain(zelda, episode, "reward-based"))
    page.reload()
    expect(page.locator("#problems li")).to_have_text(episode.levels[-1].problems())
    expect(page.locator(".keys")).to_contain_text("suggested tile")
    row, column, _ = page.evaluate("() => leadingForm.words.insets[0]")
    inset_edge = colour(page.locator(".stage canvas"), (row + 0.48) / 7, (column + 0.72) / 11)
    assert inset_edge == pytest.approx([84, 10, 92], abs=40)
    assert page.locator("#result").bounding_box()["width"] >= page.locator(".stage canvas").bounding_box()["width"]


def test_a_notebook_shows_the_leading_features_of_each_step(page):
    result = whyrl.explain(nn.Linear(40, 2), np.ones((3, 40)), "gradient")
    result.maps[:] = np.linspace(0.01, 0.1, 40)
    result.maps[1, 3] = -1
    page.set_content(result._repr_html_())
    frame = page.frame_locator("iframe")
    expect(frame.locator(".rows .name").first).to_have_text("feature 39")
    frame.locator("#forward").click()
    expect(frame.locator(".rows .name").first).to_have_text("feature 3")
    expect(frame.locator(".signed i").first).to_have_css("background-color", "rgb(64, 156, 255)")


def test_large_frames_of_the_users_own_are_shown(page, tmp_path, rng):
    frames = rng.integers(100, size=(3, 300, 600, 3), dtype=np.uint8)
    frames[1, :, :300] = 10, 200, 30
    whyrl.explain(nn.Linear(2, 2), whyrl.Episode(np.eye(3, 2), frames=frames), "gradient").save(tmp_path / "run.html")
    visit(page, f"{(tmp_path / 'run.html').as_uri()}#step=1")
    assert colour(page.locator("#real"), 0.5, 0.25) == pytest.approx([10, 200, 30], abs=4)
    assert (tmp_path / "run.html").stat().st_size < frames.nbytes / 5


def test_a_packed_map_is_unpacked_to_within_its_rounding(page, tmp_path, enduro, drive):
    result = whyrl.explain(enduro, drive[30:69], "gradient")
    view(page, tmp_path, result)
    script = "() => times(84 * 84, (place) => panels[0].maps[0].form.valueAt(0, place))"
    for step in (5, 38):
        page.fill("#scrub", str(step))
        at_step(page, step)
        exact = result.maps[step].ravel()
        assert np.abs(page.evaluate(script) - exact).max() < np.abs(exact).max() / 150


def test_cells_are_labelled_and_each_entry_of_a_dict_has_its_map(page, tmp_path):
    result = whyrl.explain(*played("grid", "q")[1:], "gradient")
    view(page, tmp_path, result)
    cell, codes = page.locator(".cell").nth(2 * 8 + 5), result.episode.observations[0, 2, 5]
    expect(cell).to_have_text(" ".join(map(str, codes)))
    cell.hover()
    expect(page.locator("#tip")).to_contain_text("Row 3, column 6")
    assert float(page.inner_text("#tip").split()[-1]) == pytest.approx(result.maps[0, 2, 5], rel=0.01)

    result = whyrl.explain(*played("dict", "continuous")[1:], "gradient")
    view(page, tmp_path, result)
    expect(page.locator(".sensor")).to_have_text(["image", "joints"])
    shown = page.locator(".signed span").all_inner_texts()
    assert [*map(float, shown)] == pytest.approx(result.maps["joints"][0], rel=0.06)
    expect(page.locator(".choices .aside")).to_have_text(["-1 to 1"] * 2)


def test_firefox_draws_plays_and_goes_back(firefox, address, result, drive):
    spots, step = with_reasons(with_spots(result)), "document.body?.dataset.step"
    firefox.visit(f"{address}#step=50")
    firefox.until(step, "50")
    assert firefox.text("#headline") == "Reason 50."
    assert firefox.colour("#real", 20.5 / 210, 80.5 / 160) == drive.frames[50, 20, 80].tolist()
    assert firefox.colour(".stage canvas", *VALUE) == python_draws(spots, 50, VALUE)
    firefox.click(".stage canvas", ADVANTAGE)
    assert "advantage ≈ 0.01" in firefox.text("#tip")
    firefox.click("#moments .mistake")
    firefox.until(step, str(LOSS.step))
    assert firefox.colour("#other", 0.5, 0.5) == [255, 0, 255]
    firefox.click("#colourblind")
    firefox.click("#scrub", (0.5, 0.9))
    firefox.press("Space")
    firefox.until("location.hash", "#step=69")
    firefox.visit("about:blank")
    firefox.back()
    firefox.until(step, "69")
    palette = "colourblind" if firefox.evaluate("$('colourblind').checked") else "paper"
    assert firefox.colour(".stage canvas", *VALUE) == python_draws(spots, 69, VALUE, palette)
