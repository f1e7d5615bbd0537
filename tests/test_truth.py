"""The metric `truth`, and `objects` against it."""

import numpy as np
import pytest
from torch import nn

import whyrl
from whyrl.evaluation.cheats import removals_at, with_removals
from whyrl.evaluation.statistics import summarise_pairs
from whyrl.evaluation.truth import against_truth


def scores(agent, methods, **given):
    rows = whyrl.evaluate(agent, methods, "truth", workers=1, **given).rows
    return {(row["method"], row["metric"].removeprefix("truth-")): row["mean"] for row in rows}


@pytest.fixture(scope="module")
def pong():
    network = nn.Sequential(nn.Conv2d(4, 8, 8, 4), nn.ReLU(), nn.Flatten(), nn.Linear(3200, 6))
    agent = whyrl.load(network, env="pong", scale=1 / 255, outputs="q")
    return agent, with_removals(whyrl.record(agent, steps=80, epsilon=1.0, frames=False))


@pytest.mark.parametrize(
    ("game", "start", "stop"), [("spaceinvaders", 40, 120), ("mspacman", 80, 200), ("enduro", 700, 900)]
)
def test_objects_agrees_with_the_emulator_and_size_does_not(game, start, stop):
    found = scores(game, "objects", states=whyrl.record(game, steps=stop, frames=False)[start:])
    assert min(found["objects", "top"], found["objects", "rank"]) >= 0.85
    assert found["objects", "agreement"] is None or found["objects", "agreement"] >= 0.85
    assert found["size", "rank"] < 0.6


def test_pongs_removals_take_out_one_object_and_leave_the_rest(pong):
    _, episode = pong
    columns = set()
    for step in range(30, len(episode)):
        for without in removals_at(episode, step):
            changed = np.flatnonzero((without != episode.observations[step]).any((0, 1)))
            if (without <= episode.observations[step]).all():  # Otherwise the ball went through a missing paddle.
                columns.add("left" if changed.max() < 12 else "right" if changed.min() > 71 else "ball")
    assert columns == {"left", "right", "ball"}


@pytest.mark.parametrize("sign", [1, -1])
def test_a_map_of_the_true_effects_scores_one_and_its_negative_does_not(pong, sign):
    agent, episode = pong
    result = whyrl.explain(agent, episode, "gradient")
    maps = np.zeros(result.maps.shape)
    for step, (state, action) in enumerate(zip(episode.observations, episode.actions, strict=True)):
        others = removals_at(episode, step)
        q, changed = agent.predict(np.array([state, *others])).astype(float), (others != state).any(1)
        advantages = q[:, action] - q.mean(1)
        for own, effect in zip(changed & (changed.sum(0) == 1), advantages[0] - advantages[1:], strict=True):
            maps[step, own] = sign * effect / own.sum()
    found = against_truth(agent.meet(episode)[0], result, maps)
    assert np.nanmean(found["truth-top"]) == (sign == 1)
    assert summarise_pairs([found["truth-rank"]])["mean"] == pytest.approx(sign, abs=1e-3)


def test_states_without_a_truth_are_refused_only_if_it_is_asked_for(pong):
    agent, episode = pong
    astray = episode[:12].changed(actions=np.full(12, 2), extras={})
    for states, message in (
        (episode.observations[:9], "needs an episode that whyrl recorded"),
        (astray, "another way"),
    ):
        with pytest.raises(whyrl.WhyrlError, match=message):
            scores(agent, "gradient", states=states)
    rows = whyrl.evaluate(agent, "gradient", states=astray[4:], workers=1).rows
    assert {row["metric"].partition("-")[0] for row in rows} >= {"time", "insertion"}
    assert not any(row["metric"].startswith("truth") for row in rows)
