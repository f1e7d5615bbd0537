"""The studio's server."""

import socket

import numpy as np
import pytest
from networks import finished, view_of
from starlette.testclient import TestClient
from torch import nn

import whyrl
from whyrl.levels.games import ENVS
from whyrl.studio import words
from whyrl.studio.draft import Draft, as_data
from whyrl.studio.server import create_app, listen


def client_for(agent):
    return TestClient(create_app(agent), base_url="http://127.0.0.1:8765")


@pytest.fixture(scope="module")
def client(zelda):
    return client_for(zelda)


def two_keys():
    level = finished((4, 1))
    level.tiles[0, 8] = 3
    return level


def test_the_answer_is_the_librarys(client, zelda):
    level = two_keys()
    answer = client.post("/api/analyse", json={"level": as_data(level)}).json()
    for method in ("action-based", "reward-based"):
        result = whyrl.explain(zelda, [level], method)
        assert answer[method] == pytest.approx(result.maps.ravel(), abs=1e-6)
    assert answer["moves"][0]["probability"] == pytest.approx(result.outputs.max(), abs=1e-5)
    assert [check["cells"] for check in answer["checks"] if check["criterion"] == "key"] == [[[0, 8], [4, 1]]]


def test_the_sentence_follows_the_numbers(zelda):
    board, drops = Draft.read(view_of(zelda), as_data(two_keys())), np.zeros((7, 11))
    assert "No single tile decides" in words.reason(board, 4, 0.87, drops)
    drops[0, 8] = 0.75
    assert words.reason(board, 4, 0.87, drops) == (
        "It will most likely erase this key (87%). "
        "The other key, at row 1, column 9, matters most: without seeing it, that falls to 12%."
    )
    drops[1, 0] = -0.8
    assert words.reason(board, 0, 0.15, drops).endswith(
        "The wall at row 2, column 1 matters most: without seeing it, that rises to 95%. "
        "One other tile matters almost as much."
    )


@pytest.mark.parametrize(("game", "representation"), ENVS.values())
def test_every_game_works_and_locked_tiles_are_left_alone(shared, game, representation):
    client = client_for(whyrl.load(shared / f"pcgrl/models/{game}/{representation}/model_1.pkl"))
    run = [client.post("/api/random", json={}).json()]
    start = np.ravel(run[0]["tiles"])
    locks = list(range(len(start) - 3))
    for _ in range(15):
        run.append(client.post("/api/step", json={"level": {**run[-1], "locks": locks}}).json())
        run[-2]["action"] = run[-1]["action"]
    assert np.array_equal(np.ravel(run[-1]["tiles"])[locks], start[locks])
    answer = client.post("/api/analyse", json={"level": {**run[-1], "locks": locks}}).json()
    assert answer["sentence"].startswith("It will most likely")
    assert not np.array(answer["reward-based"])[locks].any()
    assert '"steps":15' in client.post("/api/export", json={"run": run}).json()["text"]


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
    assert client.get("/", headers=headers).status_code == 403


@pytest.mark.parametrize(
    ("url", "body", "status"),
    [
        ("analyse", b"{", 400),
        ("analyse", b"[" * 100_000, 400),
        ("analyse", b" " * (8 * 2**20 + 1), 413),
        ("analyse", b"{}", 400),
        ("analyse", b'{"level": {"tiles": [[9]]}}', 400),
        ("analyse", b'{"level": {"tiles": [[0]], "position": [0, [1]]}}', 400),
        ("analyse", b'{"level": {"tiles": [[0]], "locks": [5]}}', 400),
        ("analyse", b'{"level": {"tiles": [[0]]}, "criteria": {"key": [[], {}]}}', 400),
        ("open", b'{"path": "level.txt"}', 400),
        ("open", b'{"text": "\\ud800\\u0000,"}', 400),
        ("export", b'{"run": [{"tiles": [[0]]}, {"tiles": [[0]]}]}', 400),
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
    assert client.post("/api/setup", json={}).json()["game"] == "sokoban"


def test_a_busy_port_is_reported():
    with socket.create_server(("127.0.0.1", 0)) as busy, pytest.raises(whyrl.WhyrlError, match="--port"):
        listen(busy.getsockname()[1])
