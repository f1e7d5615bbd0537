"""The studio in Chromium: what is drawn, and what is said."""

import subprocess

import numpy as np
import pytest
from browsing import colour, point
from networks import FINISHED
from playwright.sync_api import expect
from test_command import WHYRL

import whyrl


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
