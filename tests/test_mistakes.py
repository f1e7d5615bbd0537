"""Last chances and key moments, in games where the right answer is known."""

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces
from torch import nn

import whyrl
from whyrl.answers.branching import replay_of
from whyrl.answers.losing import Scoring, setbacks
from whyrl.core.hindsight import Loss, losses_of, moments_of
from whyrl.core.reason import Part, Reason


class Road(gymnasium.Env):
    """A rock lies in lane 0 at step 30. Lanes can be changed only up to step `bend`, by action 1."""

    observation_space, action_space = spaces.Box(-99, 99, (2,)), spaces.Discrete(2)
    render_mode = "rgb_array"

    def __init__(self, cost="game", bend=22, presses=1):
        self.cost, self.bend, self.presses = cost, bend, presses

    def reset(self, *, seed=None, options=None):
        self.time, self.pressed, self.lives = 0, 0, 2
        return self.look(), self.info()

    def step(self, action):
        self.pressed += bool(self.turns(action) and self.time <= self.bend)
        hit = self.time == 30 and self.pressed < self.presses
        self.time, self.lives = self.time + 1, self.lives - hit
        reward = {"game": 1, "point": -hit, "life": 0}[self.cost]
        return self.look(), reward, hit and self.cost == "game", self.time == 60, self.info()

    def turns(self, action):
        return action == 1

    def look(self):
        return np.array([self.time / 60, self.pressed], np.float32)

    def info(self):
        return {"lives": self.lives} if self.cost == "life" else {}

    def render(self):
        return np.full((4, 4, 3), self.time + 100 * bool(self.pressed), np.uint8)


class Wheel(Road):
    action_space = spaces.Box(-1, 1, (2,))

    def turns(self, action):
        return action[1] < -0.9


class Pedals(Road):
    action_space = spaces.MultiDiscrete([2, 3])

    def turns(self, action):
        return action[1] == 2


class Fork(Road):
    """Only the action at step 130 decides the prize at step 150."""

    def step(self, action):
        self.pressed += bool(self.time == 130 and action == 0)
        self.time += 1
        return self.look(), float(self.time == 150 and self.pressed), False, self.time == 300, {}

    def look(self):
        return np.array([self.time == 130, self.pressed], np.float32)

    def render(self):
        return np.zeros((4, 4, 3), np.uint8)


def driver(env, scores=(1, 0), outputs="q"):
    layer = nn.Linear(2, len(scores))
    layer.weight.data.zero_()
    layer.bias.data = torch.tensor(scores, dtype=torch.float32)
    return whyrl.load(layer, env=env, outputs=outputs)


@pytest.mark.parametrize("cost", ["game", "life", "point"])
@pytest.mark.parametrize(("presses", "step"), [(1, 22), (3, 20)])
def test_the_last_chance_is_found_and_what_if_proves_it(cost, presses, step):
    agent = driver(lambda: Road(cost, presses=presses))
    episode = whyrl.record(agent, greedy=True)
    (found,) = whyrl.mistakes(agent, episode)
    assert (found.kind, found.lost_at, found.step) == (cost, 30, step)
    assert (found.action, found.instead, found.hold) == (0, 1, presses)
    assert f"Step {step} was the last chance" in str(found)
    assert str(found.reason) == str(whyrl.explain(agent, episode, "shapley").reasons[step])
    other = whyrl.what_if(agent, episode, found.step, found.instead, hold=found.hold)
    assert not whyrl.mistakes(agent, other)
    assert len(other) == 60 - step
    assert np.array_equal(found.frames.unpacked(), other.frames[: len(found.frames)])


def test_an_escape_is_drawn_as_the_episode_was():
    class Shaded(Road):
        def render(self):
            return super().render()[..., 0] / 255

    agent = driver(Shaded)
    (found,) = whyrl.mistakes(agent, whyrl.record(agent, greedy=True))
    assert found.frames.unpacked()[:2, 0, 0].tolist() == [[22] * 3, [123] * 3]


@pytest.mark.parametrize(
    ("game", "scores", "outputs", "instead"),
    [(Wheel, (0.5, 0), "actions", [0.5, -1]), (Pedals, (0, 1, 1, 0, 0), "logits", [1, 2])],
)
def test_other_kinds_of_action_change_one_component(game, scores, outputs, instead):
    agent = driver(game, scores, outputs)
    (found,) = whyrl.mistakes(agent, whyrl.record(agent, greedy=True, frames=False))
    assert (found.step, found.instead.tolist()) == (22, instead)


def test_it_says_so_when_nothing_avoids_a_loss_or_nothing_is_lost():
    agent = driver(lambda: Road(bend=-1))
    found = whyrl.mistakes(agent, whyrl.record(agent, steps=70, greedy=True))
    assert (found, [loss.lost_at for loss in found.unavoidable]) == ([], [30, 61])
    assert "no sign of success at step 61. No other action that was tried at any of the 31 steps" in str(found)
    agent = driver(Road, (0, 1))
    assert str(whyrl.mistakes(agent, whyrl.record(agent, greedy=True))) == "It lost no life, point or game."


@pytest.mark.parametrize("cost", ["game", "life", "point"])
def test_a_log_of_states_and_actions_has_the_same_mistakes(cost):
    agent = driver(lambda: Road(cost))
    episode = whyrl.record(agent, steps=70, greedy=True, frames=False)
    logged = whyrl.Episode(episode.observations, episode.actions)
    logged.seed = 0
    assert whyrl.mistakes(agent, logged) == whyrl.mistakes(agent, episode) != []


@pytest.mark.parametrize(("instead", "blamed"), [(2, True), (None, False), ("change nothing", False)])
def test_a_mistake_blames_only_parts_that_decide_its_action(instead, blamed):
    reason = Reason("", [Part("the key", 1.0)], instead)
    told = str(Loss("life", 9, 3, 7, action_text="went left", instead_text="go right", reason=reason))
    assert ("It went left, because of the key." if blamed else "It went left.") in told


def test_it_says_so_when_time_runs_out(monkeypatch):
    monkeypatch.setattr("whyrl.answers.reviewing.SEARCH_SECONDS", -1)
    agent = driver(Road)
    assert "too slow to try other actions" in str(whyrl.mistakes(agent, whyrl.record(agent, greedy=True)))


@pytest.mark.parametrize(
    ("usual", "failures", "successes"),
    [(1, [1, 0, -1], [100]), (0, [0, -1], [1, 0.2]), (-1, [-100], [-1, 0, 20]), (-0.01, [-1], [1, -0.01])],
)
def test_an_end_is_a_failure_unless_it_pays_or_stops_a_cost(usual, failures, successes):
    assert [reward for reward in failures + successes if Scoring(usual, True).fails_with(reward)] == failures


def test_a_search_goes_back_to_the_last_loss_that_is_as_bad():
    class Rough(Road):
        def step(self, action):
            state, _, *rest = super().step(action)
            return state, -float(self.time in (10, 20, 40)), *rest

    agent = driver(lambda: Rough("life"))
    replay = replay_of(agent, whyrl.record(agent, steps=75, greedy=True, frames=False), None)
    assert [setback[:4] for setback in setbacks(replay, Scoring.of(replay.episode))] == [
        ("point", 9, 0, 19),
        ("point", 19, 10, 39),
        ("life", 30, 0, 51),
        ("point", 39, 31, 60),
        ("point", 69, 60, 90),
    ]


def test_a_review_is_cut_and_stored_with_its_explanations(tmp_path):
    agent = driver(lambda: Road("life"))
    episode = whyrl.record(agent, steps=120, greedy=True)
    whyrl.review(agent, whyrl.explain(agent, episode, "shapley"), moments=3).save(tmp_path / "run.npz")
    stored = whyrl.Explanation.load(tmp_path / "run.npz")
    assert losses_of(stored.episode) == whyrl.mistakes(agent, episode)
    assert moments_of(stored.episode, 2) == [22, 82]
    (later,) = losses_of(stored[25:].episode)
    assert (later.step, later.lost_at, later.frames[1][0, 0, 0]) == (57, 65, 123)
    assert "Step 57 was the last chance" in str(later)
    logged = whyrl.explain(agent, episode.observations, "shapley")
    assert whyrl.review(agent, logged) is logged


@pytest.mark.parametrize(("prize", "shown"), [(0, [22, 82, 142]), (50, [22])])
def test_lost_points_fill_the_key_moments_only_where_they_count(prize, shown):
    class Paid(Road):
        def step(self, action):
            state, reward, *rest = super().step(action)
            return state, reward + prize * (self.time == 58), *rest

    agent = driver(lambda: Paid("point"))
    result = whyrl.explain(agent, whyrl.record(agent, steps=180, greedy=True, frames=False), "gradient")
    episode = whyrl.review(agent, result, moments=3).episode
    assert [loss.step for loss in losses_of(episode) if loss.kind == "point"] == [22, 82, 142]
    assert [step for step in moments_of(episode, 3) if step % 60 == 22] == shown


def test_the_key_moment_is_where_the_choice_decides_what_follows():
    layer = nn.Linear(2, 2)
    layer.weight.data, layer.bias.data = torch.tensor([[1.0, 9], [0, 0]]), torch.tensor([0.1, 0])
    agent = whyrl.load(layer, env=Fork, outputs="logits")  # It is surest after the fork, where nothing matters.
    result = whyrl.explain(agent, whyrl.record(agent, greedy=True, frames=False), "gradient")
    assert moments_of(whyrl.review(agent, result, moments=2).episode, 1) == [130]


def test_an_atari_life_can_be_saved_at_the_last_chance_and_no_later():
    agent = whyrl.load("mspacman")
    episode = whyrl.record(agent, steps=130, seed=1, epsilon=0.9, frames=False)
    found = whyrl.mistakes(agent, episode)[0]
    assert episode.lives[found.lost_at : found.lost_at + 2].tolist() == [3, 2]

    def lives(step, action, hold):
        return whyrl.what_if(agent, episode, step, action, hold=hold, steps=found.lost_at - step + 21).lives[-1]

    assert lives(found.step, found.instead, found.hold) == 3
    assert {lives(found.step + 1, action, 3) for action in (1, 2, 3, 4)} == {2}
