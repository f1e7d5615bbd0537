"""The studio in a browser: what is drawn, and what is said."""

import json
import signal
import subprocess
from pathlib import Path

import pytest
from browsing import colour, point
from networks import FINISHED, finished
from playwright.sync_api import expect
from test_command import WHYRL

import whyrl

CAVE = Path(__file__).parents[1] / "examples/cave.toml"
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    game = tmp_path_factory.mktemp("game") / "cave.toml"
    game.write_text(CAVE.read_text().replace("[tiles.lava]", f'[tiles."{MARKUP}"]').replace('"lava"', f'"{MARKUP}"'))
    command = [WHYRL, "studio", "zelda", game, "--port", "0", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        yield server.stdout.readline().split()[4]
        server.send_signal(signal.SIGINT)
    assert server.returncode == 0


def ready(page):
    page.wait_for_selector("body[data-ready]")


def upload(page, text, name="a.txt"):
    page.set_input_files("#file", {"name": name, "mimeType": "text/plain", "buffer": text.encode()})


@pytest.fixture
def studio(page, address):
    page.goto(address)
    ready(page)
    upload(page, FINISHED)
    expect(page.locator("#checks-title")).to_have_text("Checklist · 8 of 8 met")
    return page


def tiles(page):
    return page.evaluate("work.entry.tiles")


def cell(page, row, column):
    rows, columns = page.evaluate("work.size")
    return point(page.locator("#board"), (row + 0.5) / rows, (column + 0.5) / columns)


def on_screen(page, row, column):
    box, place = page.locator("#board").bounding_box(), cell(page, row, column)
    return box["x"] + place["x"], box["y"] + place["y"]


def paint(page, tool, row, column):
    page.locator("#palette").get_by_role("button", name=tool).click()
    page.click("#board", position=cell(page, row, column))
    ready(page)


def type_in(page, label, value):
    page.get_by_label(label, exact=True).fill(value)
    page.keyboard.press("Tab")
    ready(page)


def saved(page, suffix):
    with page.expect_download() as download:
        page.select_option("#save", suffix)
    return download.value.path()


def test_a_second_key_is_explained_and_survives_a_reload(studio):
    unmet = studio.locator("#checks .unmet")
    expect(studio.locator("#maps [aria-pressed=true]")).to_have_text("What it will change")
    expect(studio.locator("#columns span")).to_have_text([str(number) for number in range(1, 12)])
    studio.locator("#palette").get_by_role("button", name="Key").click()
    studio.hover("#board", position=cell(studio, 0, 8))
    expect(studio.locator("#tip")).to_contain_text("✗ There are 2 keys")
    paint(studio, "Key", 0, 8)
    expect(unmet).to_have_text("There are 2 keys; a level needs exactly 1.")
    expect(studio.locator("#sentence")).to_contain_text("since there are 2 keys")
    assert colour(studio.locator("#board"), 4.2 / 7, 1.69 / 11) == [224, 49, 43]
    studio.reload()
    expect(unmet).to_have_count(1)
    studio.click("#undo")
    expect(unmet).to_have_count(0)
    studio.keyboard.press("Control+Shift+Z")
    expect(unmet).to_have_count(1)
    assert whyrl.Level.load(saved(studio, "csv"), "zelda").stats()["key"] == 2


def test_running_branching_and_exporting(studio, tmp_path):
    studio.click("#run")
    ready(studio)
    expect(studio.locator("#counter")).to_have_text("Step 0 of 0")  # It was finished already.
    paint(studio, "Key", 0, 8)
    paint(studio, "Lock", 4, 1)
    paint(studio, "Agent", 0, 8)
    studio.check("#greedy")
    studio.click("#run")
    expect(studio.locator("#status")).to_have_text("This level meets every criterion.")
    kept = json.loads(saved(studio, "json").read_text())
    assert (kept["tiles"][4][1], kept["locks"]) == (3, [[4, 1]])
    tabs, steps = studio.locator("#maps button").all_text_contents(), studio.evaluate("work.now.at")
    with studio.expect_download() as download:
        studio.click("#export")
    download.value.save_as(tmp_path / "run.html")
    studio.fill("#scrub", "0")
    expect(studio.locator("#checks .unmet")).to_have_count(1)
    studio.click("#step")
    expect(studio.locator("#counter")).to_have_text("Step 1 of 1")
    studio.goto((tmp_path / "run.html").as_uri())
    expect(studio.locator("h3")).to_have_text(tabs[:3])
    expect(studio.get_by_text(f"Step 0 of {steps}")).to_be_visible()
    expect(studio.get_by_text("it may not change these tiles").first).to_be_visible()


def test_a_run_stops_with_its_cause_and_another_agent_takes_over(studio):
    studio.click("#adjust summary")
    type_in(studio, "Enemies, at most", "0")
    expect(studio.locator("#untrained")).to_contain_text("trained for enemies 2 to 5, not exactly 0")
    paint(studio, "Lock", 4, 9)
    studio.check("#greedy")
    studio.click("#run")
    expect(studio.locator("#status")).to_contain_text("Unlock the bat at row 5, column 10")
    paint(studio, "Lock", 4, 9)
    studio.select_option("#agent", "zelda-controllable")
    ready(studio)
    studio.click("#run")
    expect(studio.locator("#status")).to_have_text("This level meets every criterion.")
    assert max(map(max, tiles(studio))) < 5


def test_criteria_show_what_is_used_and_can_be_undone(studio):
    studio.click("#adjust summary")
    least = studio.get_by_label("Enemies, at least")
    for typed, used in (("-5", "0"), ("-7", "0"), ("3", "3")):
        type_in(studio, "Enemies, at least", typed)
        expect(least).to_have_value(used)
    expect(studio.locator("#checks .unmet")).to_have_text("There are 2 enemies; a level needs 3 to 5.")
    studio.click("#undo")
    expect(least).to_have_value("0")
    expect(studio.locator("#checks .unmet")).to_have_count(0)
    studio.select_option("#game", "binary")
    expect(studio.locator("#checks li").last).to_contain_text("The longest path is")
    type_in(studio, "Length of the path, at least", "150")
    expect(studio.locator("#checks li").last).to_contain_text("a level needs at least 150.")


def test_the_checklist_passes_no_walled_in_door_and_no_short_solution(studio):
    upload(studio, "P.K#D\n....#")
    expect(studio.locator("#checks .unmet").last).to_have_text("The door is walled in.")
    expect(studio.locator("#checks .waiting").last).to_have_text("The path needs a door that can be reached.")
    studio.select_option("#game", "sokoban")
    ready(studio)
    upload(studio, "..#T.\nT....\n..CC.\n.#.CP\n....T")
    expect(studio.locator("#checks .unmet")).to_have_text(
        ["The shortest solution takes 15 steps; a level needs at least 18."]
    )


def test_the_level_comes_along_when_the_studio_starts_with_another_agent(studio):
    studio.select_option("#agent", "")
    ready(studio)
    paint(studio, "Wall", 2, 2)
    studio.evaluate("localStorage.removeItem('whyrl/choice')")
    studio.reload()
    ready(studio)
    assert (studio.input_value("#agent"), tiles(studio)[2][2]) == ("zelda", 1)


def test_a_level_outlives_a_run_that_the_browser_has_no_room_for(studio):
    studio.evaluate("work.advance({ ...work.entry, words: 'x'.repeat(6e6) })")
    studio.evaluate("work.advance({ tiles: withTile(work.entry.tiles, 2, 3, 1), position: null }), update()")
    studio.reload()
    ready(studio)
    assert (tiles(studio)[2][3], studio.evaluate("work.now.run.length")) == (1, 1)


def test_two_tabs_share_one_work(studio, address):
    other = studio.context.new_page()
    other.goto(address)
    ready(other)
    paint(studio, "Wall", 2, 2)
    other.get_by_role("button", name="Level only").click()
    paint(other, "Wall", 2, 4)
    studio.reload()
    ready(studio)
    assert tiles(studio)[2][:6] == [0, 0, 1, 0, 1, 0]


def test_a_quick_drag_leaves_no_gaps_and_the_board_never_jumps(studio):
    before = studio.locator("#board").bounding_box()
    upload(studio, "...\n.?\n...")
    expect(studio.locator("#error")).to_contain_text("row 2")
    assert studio.locator("#board").bounding_box() == before
    studio.mouse.move(*on_screen(studio, 2, 1))
    studio.mouse.down()
    studio.mouse.move(*on_screen(studio, 2, 8))
    studio.mouse.up()
    assert tiles(studio)[2] == [0, *[1] * 8, 0, 0]
    studio.click("#undo")
    assert tiles(studio) == finished().tiles.tolist()


def test_undo_across_sizes_while_the_pointer_moves(studio):
    type_in(studio, "Rows", "12")
    type_in(studio, "Columns", "16")
    assert (len(tiles(studio)), tiles(studio)[0][:2], tiles(studio)[11][15]) == (12, [2, 0], 0)
    expect(studio.locator("#untrained")).to_contain_text("trained on 7x11 levels, and this one is 12x16")
    upload(studio, FINISHED)
    expect(studio.locator("#height")).to_have_value("7")
    corner = on_screen(studio, 6, 8)
    for number, keys in enumerate(["Control+z", "Control+y"] * 2):
        studio.mouse.move(corner[0] - 45 * number, corner[1])
        studio.keyboard.press(keys)
        studio.mouse.move(corner[0] - 45 * number, corner[1] - 70, steps=2)
    ready(studio)
    expect(studio.locator("#error")).to_be_hidden()


def test_with_the_server_gone_the_page_claims_nothing(studio):
    studio.evaluate("() => { window.fetch = () => Promise.reject(new TypeError()) }")
    studio.click("#clear")
    expect(studio.locator("#error")).to_contain_text("The studio has stopped")
    expect(studio.locator("#checks-title")).to_have_text("Checklist · not checked")
    expect(studio.locator("#sentence")).to_be_empty()
    assert colour(studio.locator("#ground"), 1.5 / 7, 1.5 / 11) == [246, 240, 226]  # Floor, where a wall was.


def test_a_tab_reloads_when_the_studio_starts_again(studio):
    studio.evaluate("window.old = true")
    pulse = {"content_type": "text/event-stream", "body": "retry: 100\ndata: another start\n\n"}
    with studio.expect_event("load"):
        studio.route("**/api/pulse", lambda route: route.fulfill(**pulse))
    ready(studio)
    assert (studio.evaluate("window.old"), tiles(studio)) == (None, finished().tiles.tolist())


def test_suggestions_are_accepted_tile_by_tile_or_whole(studio):
    paint(studio, "Key", 0, 8)
    paint(studio, "Player", 2, 2)
    paint(studio, "Lock", 0, 8)
    studio.click("#suggest")
    expect(studio.locator("#suggestions button")).to_have_count(3)
    changes = studio.evaluate("offeredChanges()")
    studio.click("#board", position=cell(studio, changes[0]["row"], changes[0]["column"]))
    assert studio.evaluate("offeredChanges()") == changes[1:]
    studio.click("#accept")
    expect(studio.locator("#status")).to_have_text("This level meets every criterion.")
    assert (tiles(studio)[0][8], studio.evaluate("work.now.locks")) == (3, [8])


def test_choosing_from_a_collection_and_naming_strange_tiles(studio):
    upload(studio, "Hall\nP..\n\nMoat\n.~P\n%!~", "set.txt")
    expect(studio.locator("#chooser-title")).to_have_text("set.txt holds 2 levels")
    studio.select_option("#chooser-level", "2")
    expect(studio.locator("#chooser-text")).to_contain_text("row 1, column 2 holds '~'")
    expect(studio.locator("#chooser-open")).to_be_disabled()
    studio.get_by_label("~ is").select_option("wall")
    expect(studio.locator("#chooser-text")).to_contain_text("holds '%'")
    studio.get_by_label("All the rest are").select_option("floor")
    studio.click("#chooser-open")
    expect(studio.locator("#read")).to_contain_text("Read level 2 of 2 (titled 'Moat', 2x3) from a grid of characters")
    assert tiles(studio) == [[0, 1, 2], [0, 0, 1]]


def test_a_dropped_map_asks_for_its_tileset(studio):
    tmx = """<map width="2" height="1" tilewidth="8" tileheight="8"><tileset firstgid="1" source="../art/t.tsx"/>
    <layer width="2" height="1"><data encoding="csv">0,1</data></layer></map>"""
    dropped = studio.evaluate_handle("new DataTransfer()")
    dropped.evaluate("(dropped, text) => dropped.items.add(new File([text], 'a.tmx'))", tmx)
    studio.dispatch_event("#board", "drop", {"dataTransfer": dropped})
    with studio.expect_file_chooser() as picker:
        studio.get_by_role("button", name="Add t.tsx…").click()
    tileset = b'<tileset><tile id="0" class="Key"/></tileset>'
    picker.value.set_files({"name": "t.tsx", "mimeType": "text/xml", "buffer": tileset})
    studio.click("#chooser-open")
    expect(studio.locator("#read")).to_contain_text("from a Tiled map")
    assert tiles(studio) == [[0, 3]]


def test_a_slow_map_holds_nothing_up_and_no_old_one_stands_in(studio):
    studio.get_by_role("button", name="What is worth changing").click()
    expect(studio.locator("#legend")).to_contain_text("points")
    held = []
    studio.route("**/api/survey", lambda route: held.append(route))
    studio.locator("#palette").get_by_role("button", name="Key").click()
    studio.click("#board", position=cell(studio, 0, 8))
    expect(studio.locator("#sentence")).to_contain_text("since there are 2 keys")
    expect(studio.locator("#caption")).to_have_text("Working out the map…")
    expect(studio.locator("#legend")).not_to_contain_text("points")
    studio.get_by_role("button", name="What it will change").click()
    assert "the next one changed" in studio.text_content("#caption")
    studio.get_by_role("button", name="What is worth changing").click()
    held[0].continue_()
    expect(studio.locator("#caption")).to_contain_text("Best single change: erase the key")


def test_a_designers_game_has_no_agent_and_its_text_stays_text(studio):
    studio.select_option("#game", "cave")
    expect(studio.locator("#palette")).to_contain_text(MARKUP)
    expect(studio.locator("#run")).to_be_hidden()
    expect(studio.locator("#training code")).to_contain_text("whyrl train")
    ready(studio)
    studio.click("#suggest")
    studio.click("#accept")
    expect(studio.locator("#checks-title")).to_have_text("Checklist · 8 of 8 met")
    expect(studio.locator("#checks")).to_contain_text(MARKUP)
    assert studio.locator("img").count() == 0
    studio.select_option("#game", "zelda")
    ready(studio)
    assert tiles(studio) == finished().tiles.tolist()


def test_firefox_paints_explains_suggests_and_keeps_the_work(firefox, address):
    is_ready, top_row = "'ready' in (document.body?.dataset ?? {})", "work.entry.tiles[0]"
    firefox.visit(address)
    firefox.until(is_ready)
    firefox.click("#clear")
    firefox.click("#board", (0.5 / 7, 1.5 / 11), (0.5 / 7, 8.5 / 11))
    firefox.until(is_ready)
    assert firefox.evaluate(top_row) == [0, *[1] * 8, 0, 0]
    assert firefox.text("#checks .unmet") == "There are no players; a level needs exactly 1."
    assert firefox.text("#sentence").startswith("It is ")
    red, _, blue = firefox.colour("#ground", 0.5 / 7, 4.5 / 11)
    assert blue > red  # Stone, where the floor is sand.
    firefox.click("#suggest")
    firefox.until("!$('accept').hidden")
    firefox.click("#accept")
    firefox.until("$('checks-title').textContent", "Checklist · 8 of 8 met")
    firefox.visit(address)
    firefox.until(is_ready)
    firefox.click("#undo")
    firefox.until(top_row, [0, *[1] * 8, 0, 0])


def test_work_from_the_first_release_opens_whole(page, address):
    work = (Path(__file__).with_name("data") / "studio-v1.json").read_text()
    page.goto(f"{address}base.css")
    page.evaluate("stored => Object.assign(localStorage, JSON.parse(stored))", work)
    page.goto(address)
    ready(page)
    expect(page.locator("#counter")).to_have_text("Step 2 of 2")
    expect(page.locator("#greedy")).to_be_checked()
    assert page.evaluate("[work.now.locks, work.criteria]") == [[45], {"enemies": [1, 5]}]
    with page.expect_download():
        page.click("#export")
    for _ in range(5):
        page.click("#undo")
    assert tiles(page) == finished().tiles.tolist()
