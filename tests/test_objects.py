"""The method `objects`: its effects, maps and reasons."""

import numpy as np
import pytest
import torch
from networks import Custom, close
from torch import nn
from worlds import ACTIONS, played, run_by_hand

import whyrl
from whyrl.objects.cast import Cast
from whyrl.objects.clips import Projector
from whyrl.objects.footage import Footage
from whyrl.objects.names import read_names


def advantage(q, action):
    return q[..., action] - q.mean(-1)


@pytest.fixture(scope="module")
def result(enduro, drive):
    return whyrl.explain(enduro, drive, "objects")


def test_effects_and_reasons_equal_running_the_agent_on_the_changed_states(enduro, drive, path):
    result = whyrl.explain(enduro, drive, "objects")
    footage = Footage.of(drive)
    projector = Projector(footage, Cast.of(footage).survey)
    sizes = set()
    for step, (reason, action) in enumerate(zip(result.reasons, result.actions, strict=True)):
        clip = projector.clip(slice(step, step + 1))
        boxes = clip.things[clip.newest][["top", "left", "bottom", "right"]].tolist()
        named = [boxes.index(tuple(part.where["screen"])) for part in reason.parts]
        changes = clip.without([[number] for number in range(len(boxes))] + [named or [0]])
        states = drive.observations[[step] * len(changes)].transpose(0, 2, 3, 1).astype(np.float32, order="C")
        states.reshape(len(states), -1)[changes.owners, changes.places] += changes.deltas
        q = enduro.predict(states.clip(0, 255).astype(np.uint8).transpose(0, 3, 1, 2))
        effects = advantage(result.outputs[step], action) - advantage(q[:-1], action)
        assert [part.effect for part in reason.parts] == pytest.approx(effects[named], abs=1e-3)
        assert result.maps[step].sum() == pytest.approx(effects.sum(), abs=3e-3)
        assert sum(reason.effects.values()) == pytest.approx(effects.sum(), abs=3e-3)
        if reason.instead is not None:
            assert q[-1].argmax() == reason.instead != action
            sizes.add(len(named))
    assert sizes >= {1, 2}


def test_enduros_things_have_names_and_its_panel_counts_for_little(result):
    totals = result.totals
    assert set(totals) == set(result.about["sprites"]) == {"own car", "car", "road edge", "hills", "score panel"}
    assert totals["score panel"] < 0.15 * sum(totals.values())
    assert np.abs(result.maps[:, 63:]).sum() < 0.15 * np.abs(result.maps).sum()


def test_kinds_take_the_users_names_and_reasons_are_stored(enduro, drive, result, tmp_path):
    renamed = whyrl.explain(enduro, drive, "objects", names={"hills": "horizon", "road edge": "horizon"})
    assert set(renamed.totals) == {"own car", "car", "horizon", "score panel"}
    assert any("the horizon" in str(reason) for reason in renamed.reasons)
    assert np.array_equal(renamed.maps, result.maps)
    assert (
        whyrl.explain(enduro, drive, "objects", names="hills:horizon; road edge: horizon;").reasons == renamed.reasons
    )
    renamed.save(tmp_path / "kept.npz")
    assert whyrl.Explanation.load(tmp_path / "kept.npz").reasons == renamed.reasons


@pytest.mark.parametrize(
    "names",
    [
        "red dot:ball;Ms. Pac-Man:her",
        " Red  Dot : ball\r\nms. pac-man:her\r\n",
        {"RED DOT": "ball ", "Ms. Pac-Man": "her"},
    ],
)
def test_names_are_read_as_people_type_them(names):
    assert read_names(names, ["red dot"], ["Ms. Pac-Man"]) == {"red dot": "ball", "Ms. Pac-Man": "her"}


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("car:rival, hills:horizon", "is not one kind and its name"),
        ("car=rival", "is not one kind and its name"),
        ("car:rival;car:other", "both 'rival' and 'other'"),
        (["car"], "names must be a dict"),
        ({"car": 3}, "names must be a dict"),
        ({"car": "x" * 101}, "from 1 to 100"),
        ("car:rival;" * 1001, "from 0 to 1,000"),
    ],
)
def test_unclear_names_are_refused(names, message):
    with pytest.raises(whyrl.WhyrlError, match=message):
        read_names(names, ["car", "hills"])


def test_one_step_is_explained_alone_or_against_its_episode(enduro, drive, result):
    close(whyrl.explain(enduro, drive[60:61], "objects", baseline=drive).maps, result.maps[60:61])
    alone = whyrl.explain(enduro, drive[60:61], "objects").reasons[0]
    assert alone.effects["own car"] == pytest.approx(result.reasons[60].effects["own car"], abs=1e-3)


def test_states_that_were_painted_over_are_not_explained_by_their_old_screens(enduro, drive):
    painted = drive.observations.copy()
    painted[33, :, 50:] = 0
    assert Footage.of(drive.changed(states={"": painted})) is None
    painted[:, :, 50:] = 0
    result = whyrl.explain(enduro, drive.changed(states={"": painted}), "objects")
    assert (result.maps[:, :50].any(), result.maps[:, 50:].any()) == (True, False)


def lamps(count=40):
    """A red and a green square wander in the two halves of a dim picture. The green one is there at even steps."""
    rng, states = np.random.default_rng(0), np.full((count, 3, 40, 40), 0.1, np.float32)
    for n, (y, x) in enumerate(rng.integers(2, (34, 14), (count, 2))):
        states[n, 0, y : y + 4, x : x + 4] = 1
        states[n, 1, y : y + 4, 22 + x : 26 + x] = 0.1 if n % 2 else 1
    return states


def watcher(red, green, threshold):
    """Action 1 is worth so much for each square, and action 0 the threshold."""

    def forward(_, x):
        worth = ((x - 0.1).sum((2, 3))[:, :2] / 14.4) @ torch.tensor([[float(red)], [green]])
        return torch.cat([torch.full_like(worth, threshold), worth], 1)

    return whyrl.load(Custom(forward), layout="channels-first", outputs="q")


@pytest.mark.parametrize(
    ("weights", "instead", "kinds"),
    [
        ((0, 2, 1), 0, ["green shape"]),
        ((3, 2, 1), 0, ["red shape", "green shape"]),
        ((3, 2, -1), None, ["red shape"]),  # Nothing decides, so it names only the strongest.
        ((0, 0, -1), None, []),
    ],
)
def test_a_reason_is_the_smallest_set_that_decides(weights, instead, kinds):
    result = whyrl.explain(watcher(*weights), lamps(), "objects")
    for reason, state, saliency in zip(result.reasons[::2], lamps()[::2], result.maps[::2], strict=True):
        assert (reason.instead, [part.where["kind"] for part in reason.parts]) == (instead, kinds)
        assert ("because" in str(reason)) == (instead is not None)
        close(saliency, ((state[0] == 1) * weights[0] + (state[1] == 1) * weights[1]) / 2 / 16)


def test_a_sentence_says_colour_and_place():
    states = lamps()
    states[0, 1], states[0, 1, 2:6, 32:36] = 0.1, 1
    assert str(whyrl.explain(watcher(0, 2, 1), states, "objects").reasons[0]) == (
        "It chooses “action 1” because of the green shape at the top right. "
        "Without that green shape, it would choose “action 0”."
    )


def test_a_pale_thing_keeps_its_colour_and_a_long_baseline_is_sampled():
    states = np.float32(1 - 0.3 * (lamps(2000)[:, [0, 0, 0]] == 1))  # A light grey square on white.
    result = whyrl.explain(watcher(1, 1, 1), states[:2], "objects", baseline=states)
    assert list(result.totals) == ["grey shape"]


def test_parts_are_hidden_with_their_usual_look():
    parts = {"left": np.s_[:, :20], "right": np.s_[:, 20:]}
    result = whyrl.explain(watcher(1, 4, 2), lamps(), "objects", parts=parts)
    assert result.reasons[0].effects == pytest.approx({"left": 0.5, "right": 2}, abs=1e-4)
    assert ([part.name for part in result.reasons[0].parts], result.reasons[0].instead) == (["right"], 0)


def test_features_beside_an_image_are_objects_too():
    def forward(_, x):
        worth = x["joints"][:, 1:2] + (x["image"] - 0.1).sum((1, 2, 3))[:, None] / 1440
        return torch.cat([torch.ones_like(worth), worth], 1)

    joints = np.zeros((40, 3), np.float32)
    joints[:4] = 4
    agent = whyrl.load(Custom(forward), layout="channels-first", outputs="q")
    result = whyrl.explain(agent, {"image": lamps(), "joints": joints}, "objects")
    close(result.maps["joints"], joints * [0, 0.5, 0])
    assert result.maps["image"][0].sum() == pytest.approx(0.01, abs=1e-4)
    assert ([part.name for part in result.reasons[0].parts], result.reasons[0].instead) == (["joints: feature 1"], 0)


@pytest.mark.parametrize("action", ACTIONS)
@pytest.mark.parametrize("sensor", ["image", "channels last"])
def test_every_kind_of_action_is_checked_by_running_the_network(sensor, action):
    network, agent, episode = played(sensor, action)
    usual = np.full_like(episode.observations[0], -3)
    result = whyrl.explain(agent, episode, "objects", parts={"all": ...}, baseline=usual)
    blank = run_by_hand(network, sensor, whyrl.Episode(usual[None]))[0][0].detach().numpy()
    checked = [(step, reason.instead) for step, reason in enumerate(result.reasons) if reason.instead is not None]
    for step, instead in checked:
        mask = None if episode.masks is None else episode.masks[step]
        close(instead, result.action_space.best(blank, mask))
    assert checked


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"names": {"cars": "rival"}}, "Did you mean 'car'"),
        ({"names": {"car": "x"}, "parts": [np.s_[:9]]}, "Name your own regions"),
    ],
)
def test_wrong_options_are_refused(enduro, drive, options, message):
    with pytest.raises(whyrl.WhyrlError, match=message):
        whyrl.explain(enduro, drive, "objects", **options)


def test_what_has_no_objects_or_no_usual_look_is_refused(enduro, drive):
    with pytest.raises(whyrl.WhyrlError, match='Use "shapley"'):
        whyrl.explain(nn.Linear(3, 2), np.eye(3), "objects")
    with pytest.raises(whyrl.WhyrlError, match="too few to say what is usual"):
        whyrl.explain(watcher(1, 1, 1), lamps(2), "objects")
    with pytest.raises(whyrl.WhyrlError, match="same game"):
        whyrl.explain(enduro, drive, "objects", baseline=drive.changed(env="pong"))
