"""The studio's server."""

import base64
import socket
import threading
from pathlib import Path

import numpy as np
import pytest
from networks import finished
from starlette.testclient import TestClient
from test_levels import PAIRS
from torch import nn

import whyrl
from whyrl.agent.agent import Agent
from whyrl.core.batches import ONLY
from whyrl.levels.brief import Brief
from whyrl.levels.env import OwnEnv
from whyrl.levels.games import GAMES
from whyrl.levels.representation import Representation
from whyrl.sensors import Tiles
from whyrl.studio import answers, export, server
from whyrl.studio.draft import as_data
from whyrl.studio.server import create_app, listen

CAVE = Path(__file__).parents[1] / "examples/cave.toml"


def client_for(*sources):
    return TestClient(create_app(*sources), base_url="http://127.0.0.1:8765")


@pytest.fixture(scope="module")
def client(zelda):
    return client_for(zelda)


def ask(client, what, **data):
    answer = client.post(f"/api/{what}", json=data)
    assert answer.status_code == 200, answer.text
    return answer.json()


def two_keys(position=(3, 5)):
    level = finished(position)
    level.tiles[0, 8] = 3
    return level


def played(level, moves):
    """The levels of a run, as the page works them out."""
    levels = [level]
    for move in moves:
        tiles = np.array(levels[-1]["tiles"])
        if move["change"]:
            tiles[tuple(move["change"][0])] = move["change"][1]
        levels.append({**level, "tiles": tiles.tolist(), "position": move["position"]})
    return levels


@pytest.mark.parametrize("agent", ["zelda", "zelda-controllable"])
@pytest.mark.parametrize("method", ["forecast", "action-based", "reward-based"])
def test_the_answer_is_the_librarys(client, agent, method):
    level = two_keys()
    draft = {"game": "zelda", "agent": agent, "level": as_data(level)}
    answer, forecast = ask(client, "analyse", **draft), whyrl.explain(agent, [level], "forecast")
    shown = answer if method == "forecast" else ask(client, "survey", **draft, map=method)
    assert shown["map"] == pytest.approx(whyrl.explain(agent, [level], method).maps.ravel(), abs=1e-6)
    if method != "action-based":
        assert level.tiles[tuple(shown["insets"][0][:2])] == 3  # A key is to go.
    assert answer["sentence"] == str(forecast.reasons[0])
    assert answer["moves"][0]["probability"] == pytest.approx(forecast.outputs.max(), abs=1e-5)


def test_a_run_is_the_librarys(client, zelda):
    level = two_keys()
    answer = ask(client, "run", level=as_data(level), seed=3)
    episode = whyrl.record(zelda, level=level, seed=3)
    assert [move["action"] for move in answer["moves"]] == episode.actions.tolist()
    assert played(as_data(level), answer["moves"])[-1]["tiles"] == episode.levels[-1].tiles.tolist()
    assert "erase this key" in [move["words"] for move in answer["moves"]]
    assert ask(client, "run", level=as_data(finished())) == {"moves": [], "outcome": "", "more": False}


def test_a_long_run_on_a_large_level_comes_in_pieces_and_is_not_exported(client, monkeypatch):
    monkeypatch.setattr(answers, "MOST_AT_ONCE", 2 * 77)
    answer = ask(client, "run", level=as_data(two_keys((6, 0))), seed=3)
    assert (len(answer["moves"]), answer["more"], answer["outcome"]) == (2, True, "")
    run = [{"level": {"tiles": [[0] * 128] * 128}, "action": 0}] * 41
    assert "640,000 tiles in all" in client.post("/api/export", json={"run": run}).json()["error"]


@pytest.mark.parametrize(("game", "representation"), PAIRS)
def test_every_game_works_and_locked_tiles_are_left_alone(shared, game, representation):
    client = client_for(whyrl.load(shared / f"pcgrl/models/{game}/{representation}/model_1.pkl"))
    start = ask(client, "random")
    locks = list(range(np.size(start["tiles"]) - 3))
    moves = ask(client, "run", level={**start, "locks": locks}, steps=4)["moves"]
    levels = played({**start, "locks": locks}, moves)
    assert np.array_equal(np.ravel(levels[-1]["tiles"])[locks], np.ravel(start["tiles"])[locks])
    for what in ("analyse", "survey"):
        assert not np.array(ask(client, what, level=levels[-1], map="reward-based")["map"])[locks].any()
    run = [{"level": level, "action": move["action"]} for level, move in zip(levels, moves, strict=False)]
    assert "<html" in ask(client, "export", run=[*run, {"level": levels[-1]}])["text"]


def test_an_agent_that_cannot_take_the_level_says_so_and_the_rest_goes_on(shared):
    client = client_for(whyrl.load(shared / "pcgrl/models/zelda/wide/model_1.pkl"))
    level = {"tiles": [[0, 0]]}
    assert "takes only 7x11" in ask(client, "analyse", level=level)["sentence"]
    assert "takes only 7x11" in ask(client, "survey", level=level, map="action-based")["note"]
    assert len(ask(client, "survey", level=level, map="reward-based")["map"]) == 2


def test_a_map_that_would_take_minutes_says_so(client):
    draft = {"game": "zelda", "agent": "zelda-controllable", "level": {"tiles": [[0] * 41] * 40}}
    assert "too slow" in ask(client, "survey", **draft, map="action-based")["note"]
    assert len(ask(client, "analyse", **draft)["map"]) == 1640
    assert len(ask(client, "survey", level=draft["level"], map="action-based")["map"]) == 1640  # Through a window.


def test_an_export_has_the_chances_that_the_page_showed(client, monkeypatch):
    exported = []
    monkeypatch.setattr(export, "whole_page", lambda results: exported.extend(results) or "")
    free, locked = as_data(two_keys((4, 1))), {**as_data(two_keys((4, 1))), "locks": [45]}
    locked["tiles"][2][2] = 1
    ask(client, "export", run=[{"level": free, "action": 7}, {"level": locked, "action": 0}, {"level": locked}])
    shown = [ask(client, "analyse", level=level)["moves"][0]["probability"] for level in (free, locked)]
    assert exported[0].outputs.max(1) == pytest.approx(shown, abs=1e-5)
    assert exported[0].outputs[0, 4] > 0.5 > exported[0].outputs[1, 4] == 0  # Erasing the key.
    assert exported[0].episode.origin["step_notes"] == {
        "1": "Here the designer painted row 3, column 3 and changed the locks.",
        "2": "Here the designer moved the agent.",
    }
    assert [result.about["title"] for result in exported] == [each["title"] for each in ask(client, "setup")["maps"]]


def test_binarys_path_goal_is_a_criterion(client):
    binary = {"game": "binary", "agent": None, "level": {"tiles": [[0] * 5]}}
    answer = ask(client, "check", **binary)
    assert answer["pinned"] == {"path-length": [24, None]}
    assert answer["checks"][-1]["sentence"] == "The longest path is 4 steps; a level needs at least 24."
    assert ask(client, "check", **binary, criteria={"path-length": [4, None]})["checks"][-1]["met"]


def test_a_designers_game_needs_no_agent_and_follows_its_file(tmp_path):
    path = tmp_path / "my cave.toml"
    path.write_text(CAVE.read_text())
    client = client_for(path)
    setup, level = ask(client, "setup"), ask(client, "random")
    assert (ask(client, "choices")["first"], setup["training"]) == (
        {"game": "my cave", "agent": None},
        f"whyrl train '{path}' -o 'my cave.safetensors'",
    )
    suggested = ask(client, "suggest", level=level)["levels"]
    assert [whyrl.Level(path, tiles).problems() for tiles in suggested] == [[], [], []]
    path.write_text(CAVE.read_text().replace("least = 24", "least = 30"))
    ask(client, "choices")
    assert ask(client, "setup")["criteria"][-1]["range"] == [30, None]
    stale = client.post("/api/check", json={"level": level, "edition": setup["edition"]})
    assert "Reload this page" in stale.json()["error"]


def test_an_agent_keeps_the_game_that_it_was_trained_on(tmp_path):
    path = tmp_path / "cave.toml"
    path.write_text(CAVE.read_text())
    view = Representation(Brief(path), "wide")
    network = nn.Sequential(nn.Flatten(), nn.Linear(576, 576))
    client = client_for(path, Agent(network, {ONLY: Tiles.of(view)}, outputs="logits", env=OwnEnv(view), name="miner"))
    together = [{"name": "cave", "agents": ["miner"]}]
    apart = [{"name": "cave", "agents": []}, {"name": "cave (as trained)", "agents": ["miner"]}]
    for least, games in (("24", together), ("30", apart), ("24", together)):
        path.write_text(CAVE.read_text().replace("24", least))
        assert ask(client, "choices")["games"][len(GAMES) :] == games


def as_files(**contents):
    return {name.replace("_", "."): base64.b64encode(data).decode() for name, data in contents.items()}


def test_a_map_opens_with_the_tileset_that_came_with_it_and_no_other(client, tmp_path):
    tileset = b'<tileset><tile id="0" class="Wall"/></tileset>'
    (tmp_path / "t.tsx").write_bytes(tileset)
    tmx = f"""<map width="2" height="1" tilewidth="8" tileheight="8"><tileset firstgid="1" source="{tmp_path}/t.tsx"/>
    <layer width="2" height="1"><data encoding="csv">1,0</data></layer></map>""".encode()
    assert ask(client, "open", files=as_files(t_tsx=tileset, a_tmx=tmx))["tiles"] == [[1, 0]]
    alone = ask(client, "open", files=as_files(a_tmx=tmx))
    assert (alone["unknown"], alone["missing"]) == (["1"], "t.tsx")
    assert ask(client, "open", files=as_files(a_tmx=tmx), legend={"1": "key"})["tiles"] == [[3, 0]]


@pytest.mark.parametrize("suffix", ["json", "tmx"])
def test_locks_and_criteria_survive_saving(client, suffix):
    level, criteria = {**as_data(two_keys()), "locks": [0, 45]}, {"enemies": [0, 0]}
    answer = ask(client, "open", files=ask(client, "save", level=level, criteria=criteria, format=suffix)["files"])
    assert (answer["tiles"], answer["locks"], answer["criteria"]) == (level["tiles"], [0, 45], criteria)


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "evil.example:8765"},
        {"Origin": "https://evil.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:9"},
    ],
)
def test_other_pages_cannot_drive_it(client, headers):
    assert client.post("/api/random", json={}, headers={"Origin": "http://127.0.0.1:8765"}).status_code == 200
    assert client.post("/api/random", json={}, headers=headers).status_code == 403
    assert [client.get(url, headers=headers).status_code for url in ("/", "/api/pulse")] == [403, 403]


@pytest.mark.parametrize(
    ("url", "body", "status"),
    [
        ("analyse", b"{", 400),
        ("analyse", b"[" * 100_000, 400),
        ("analyse", b" " * (16 * 2**20 + 1), 413),
        ("analyse", b"{}", 400),
        ("analyse", b'{"level": {"tiles": [[9]]}}', 400),
        ("analyse", b'{"level": {"tiles": [[0]], "position": [0, [1]]}}', 400),
        ("analyse", b'{"level": {"tiles": [[0]], "locks": [5]}}', 400),
        ("analyse", b'{"level": {"tiles": [[0]]}, "criteria": {"key": [[], {}]}}', 400),
        ("survey", b'{"level": {"tiles": [[0]]}, "map": []}', 400),
        ("setup", b'{"game": "examples/cave.toml"}', 400),
        ("setup", b'{"game": "zelda", "agent": "tests/data/agent-v1.safetensors"}', 400),
        ("random", b'{"size": [0, 500]}', 400),
        ("run", b'{"level": {"tiles": [[0]]}, "steps": 2001}', 400),
        ("run", b'{"game": "zelda", "level": {"tiles": [[0]]}}', 400),
        ("suggest", b'{"level": {"tiles": [[0]]}, "seed": "x"}', 400),
        ("open", b'{"path": "level.txt"}', 400),
        ("open", b'{"files": {"a": "\\ud800"}}', 400),
        ("export", b'{"run": [{"level": {"tiles": [[0]]}}, {"level": {"tiles": [[0]]}}]}', 400),
        ("../server.py", b"{}", 404),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_requests_get_a_clear_4xx(client, url, body, status):
    answer = client.post(f"/api/{url}", content=body, headers={"Content-Type": "application/json"})
    assert (answer.status_code, bool(answer.json()["error"])) == (status, True)


def test_q_values_are_not_passed_off_as_chances():
    network = nn.Sequential(nn.Flatten(), nn.Linear(500, 9))
    with pytest.raises(whyrl.WhyrlError, match="--outputs logits"):
        client_for(whyrl.load(network, env="sokoban-turtle"))
    client = client_for(whyrl.load(network.append(nn.Softmax(1)), env="sokoban-turtle"))
    assert ask(client, "setup")["name"] == "sokoban"


def test_a_tab_is_opened_only_if_none_calls_in(client, monkeypatch):
    opened = []
    monkeypatch.setattr(server.webbrowser, "open", opened.append)
    monkeypatch.setattr(server, "PULSE", 0.01)
    client.get("/api/pulse")
    server.show_page("first", client.app.state.seen)
    server.show_page("second", threading.Event())
    assert opened == ["second"]


def test_a_busy_port_is_reported():
    with socket.create_server(("127.0.0.1", 0)) as busy, pytest.raises(whyrl.WhyrlError, match="--port"):
        listen(busy.getsockname()[1])
