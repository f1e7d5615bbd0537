"""Other futures of an episode, and which actions are the same move."""

from dataclasses import replace
from itertools import count

import ale_py
import gymnasium
import numpy as np
import pytest
import torch
from ale_py import roms
from gymnasium import spaces
from torch import nn

import whyrl
from whyrl import WhyrlError
from whyrl.answers.branching import replay_of
from whyrl.atari.sticky import Sticky
from whyrl.play.emulator import kept
from whyrl.play.moves import Moves


class Corridor(gymnasium.Env):
    """Actions 1 and 2 both go right, and 0 goes left, except at the wall. A gust may push it too."""

    observation_space, action_space = spaces.Box(-99, 99, (2,)), spaces.Discrete(4)

    def __init__(self, masked=False, seeded=True):
        self.seeded = seeded
        if masked:
            self.action_masks = lambda: np.array([self.place > 0, True, True, True])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed if self.seeded else None)
        self.place, self.time = 2, 0
        return self.look(), {}

    def step(self, action):
        assert self.place or action or not hasattr(self, "action_masks")
        self.place, self.time = max(0, self.place + (-1, 1, 1, 0)[action]), self.time + 1
        return self.look(), float(self.place), False, self.time == 30, {}

    def look(self):
        return np.array([self.place, self.np_random.normal()], np.float32)


class Choices(Corridor):
    observation_space = spaces.Dict({"place": spaces.Box(-99, 99, (1,)), "gust": spaces.Box(-99, 99, (1,))})
    action_space = spaces.MultiDiscrete([2, 2])

    def step(self, action):
        return super().step(2 * action[0] + action[1])

    def look(self):
        return dict(zip(("place", "gust"), super().look()[:, None], strict=True))


class Joined(nn.Linear):
    def forward(self, x):
        return super().forward(torch.cat([x["place"], x["gust"]], 1))


class Remembers(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell, self.head = nn.GRUCell(2, 8), nn.Linear(8, 4, bias=False)

    def forward(self, x, memory):
        memory = self.cell(x * torch.tensor([0.1, 2]), memory)
        return self.head(memory), memory


def likes(*scores, env=Corridor):
    layer = nn.Linear(2, len(scores))
    layer.weight.data.zero_()
    layer.bias.data = torch.tensor(scores, dtype=torch.float32)
    return whyrl.load(layer, env=env, outputs="q")


def assert_same(branch, steps):
    assert len(branch) == len(steps)
    for name in ("actions", "rewards", "ends", "lives", "masks", "memories"):
        assert np.array_equal(getattr(branch, name), getattr(steps, name)), name
    assert all(np.array_equal(batch, steps.states[name]) for name, batch in branch.states.items())


AGENTS = {
    "discrete": lambda: whyrl.load(nn.Linear(2, 4), env=Corridor, outputs="logits"),
    "masked": lambda: whyrl.load(nn.Linear(2, 4), env=lambda: Corridor(masked=True), outputs="logits"),
    "choices": lambda: whyrl.load(Joined(2, 4), env=Choices, outputs="logits"),
    "memory": lambda: whyrl.load(Remembers(), env=Corridor, outputs="logits"),
    "continuous": lambda: whyrl.load(nn.Linear(3, 1), env="Pendulum-v1"),
}


@pytest.mark.parametrize("kind", AGENTS)
def test_repeating_the_action_repeats_the_future(kind, tmp_path):
    agent = AGENTS[kind]()
    episode = whyrl.record(agent, steps=60, seed=3, greedy=True, frames=False)
    episode[20:].save(tmp_path / "cut.npz")
    for source, first in ((episode, 0), (episode[20:], 20), (whyrl.Episode.load(tmp_path / "cut.npz"), 20)):
        branch = whyrl.what_if(agent, source, 37 - first, episode.actions[37], steps=15)
        assert_same(branch, episode[37:52])


def test_it_holds_the_action_then_plays_its_best_until_the_game_ends():
    agent = likes(0, 0, 0, 1)
    episode = whyrl.record(agent, steps=70, epsilon=0.5)
    branch = whyrl.what_if(agent, episode, 40, 1, hold=3)
    assert branch.actions.tolist() == [1] * 3 + [3] * 17
    assert (branch.observations[:, 0] - episode.observations[40, 0]).tolist() == [0, 1, 2] + [3] * 17
    assert branch.ends.tolist() == [False] * 19 + [True]
    assert not branch.explored.any()
    twig = whyrl.what_if(agent, branch, 2, "action 0", steps=3)
    assert (twig.observations[:, 0] - episode.observations[40, 0]).tolist() == [2, 1, 1]


def test_a_masked_action_is_refused_at_first_and_let_go_of_later():
    agent = likes(0, 0, 0, 1, env=lambda: Corridor(masked=True))
    branch = whyrl.what_if(agent, whyrl.record(agent, greedy=True), 0, 0, hold=4, steps=4)
    assert branch.actions.tolist() == [0, 0, 3, 3]
    with pytest.raises(WhyrlError, match="masked at step 2"):
        whyrl.what_if(agent, branch, 2, 0)


def test_what_cannot_be_played_again_is_refused():
    agent = likes(0, 0, 0, 1)
    episode = whyrl.record(agent, steps=10)
    for source, step, options, message in [
        (episode, 5, {"env": Corridor(seeded=False)}, "another observation"),
        (episode, 5, {"env": gymnasium.wrappers.ClipReward(Corridor(), 0, 1)}, "reward 1 and not 2"),
        (whyrl.Episode(episode.observations, episode.actions), 5, {}, "no seed"),
        (episode.observations, 5, {}, "An Episode is needed"),
        (episode, 10, {}, "from 0 to 9"),
        (episode, 5, {"hold": 0}, "hold must be"),
    ]:
        with pytest.raises(WhyrlError, match=message):
            whyrl.what_if(agent, source, step, 0, **options)
    with pytest.raises(WhyrlError, match="cannot make by name"):
        whyrl.what_if(replace(agent, env=None), episode.changed(env="this:Game-v0"), 5, 0)


class Tiring(Corridor):
    """Each game since the seed has its first gust later, which shows only then."""

    def reset(self, *, seed=None, options=None):
        self.games = 0 if seed is not None else self.games + 1
        return super().reset(seed=seed)

    def look(self):
        return super().look() * [1, self.time >= 25 + self.games]


@pytest.mark.parametrize(("game", "replayed"), [(Corridor, 5), (Tiring, 95)])
def test_a_search_starts_at_its_own_game_only_if_that_game_repeats(game, replayed):
    agent = likes(0, 0, 0, 1, env=game)
    replay = replay_of(agent, whyrl.record(agent, steps=120, epsilon=0.5)[40:], None)

    def future(**options):
        with replay.at(55, **options) as world:
            return [world.env.step(1)[0] for _ in range(24)]

    assert np.array_equal(future(), future(from_seed=True))
    before = replay.replayed
    future()
    assert replay.replayed - before == replayed


def test_atari_repeats_with_sticky_actions_in_any_order(rng):
    agent = whyrl.load("spaceinvaders")
    agent = replace(agent, preprocessing=replace(agent.preprocessing, sticky=0.5))
    episode = whyrl.record(agent, steps=110, seed=1, greedy=True)
    for step in rng.integers(30, 100, 8):
        other = whyrl.what_if(agent, episode, step, rng.integers(6), hold=3, steps=6)
        assert_same(whyrl.what_if(agent, other, 4, other.actions[4], steps=2), other[4:])
        again = whyrl.what_if(agent, episode, step, episode.actions[step], steps=10)
        assert_same(again, episode[step : step + 10])
        assert np.array_equal(again.frames, episode[step : step + 10].frames)


def test_snapshots_beneath_the_users_wrappers_give_the_futures_that_the_seed_gives():
    def make(sticky=0.0, secret=False):
        env = gymnasium.make("PongNoFrameskip-v4", repeat_action_probability=sticky)
        env = gymnasium.wrappers.FrameStackObservation(gymnasium.wrappers.AtariPreprocessing(env), 4)
        steps = count()  # No snapshot can hold this.
        return gymnasium.wrappers.TransformReward(env, lambda reward: reward + secret * next(steps))

    def replay_in(env, steps):
        network = nn.Sequential(nn.Flatten(), nn.Linear(4 * 84 * 84, 6))
        agent = whyrl.load(network, env=env, outputs="q", scale=1 / 255)
        return replay_of(agent, whyrl.record(agent, env=env, steps=steps, epsilon=1, frames=False), None)

    def future(step, **options):
        with replay.at(step, **options) as world:
            return [world.env.step(2)[0] for _ in range(6)]

    replay = replay_in(make, 40)
    for step in (35, 20):
        assert np.array_equal(future(step), future(step, from_seed=True))
    assert replay.emulator
    assert replay_in(make(sticky=0.25), 2).emulator is None
    assert replay_in(make(secret=True), 2).emulator is None


def test_our_sticky_actions_are_the_emulators(rng):
    theirs, ours = ale_py.ALEInterface(), ale_py.ALEInterface()
    for ale, chance in ((theirs, 0.25), (ours, 0.0)):
        ale.setFloat("repeat_action_probability", chance)
        ale.setInt("random_seed", 7)
        ale.loadROM(str(roms.get_rom_path("space_invaders")))
    sticky, actions = Sticky(0.25, 7), ours.getMinimalActionSet()
    for action in rng.integers(6, size=600):
        theirs.act(actions[action])
        ours.act(actions[sticky.taken(action)])
        assert np.array_equal(theirs.getRAM(), ours.getRAM())


def test_start_actions_that_the_game_lacks_are_refused(enduro):
    with pytest.raises(WhyrlError, match="actions run from 0 to 8"):
        whyrl.record(replace(enduro, preprocessing=replace(enduro.preprocessing, start_actions=(9,))), steps=1)


def test_a_stored_atari_slice_branches_in_a_fresh_emulator(enduro, drive, tmp_path):
    drive[40:].save(tmp_path / "drive.npz")
    kept.clear()
    branch = whyrl.what_if(enduro, whyrl.Episode.load(tmp_path / "drive.npz"), 10, "LEFT", hold=5, steps=8)
    assert np.array_equal(branch.observations[0], drive.observations[50])
    assert not np.array_equal(branch.observations[5], drive.observations[55])


@pytest.mark.parametrize("start", [None, "given"])
def test_level_agents_branch_too(zelda, tmp_path, start):
    level = start and whyrl.record(zelda, seed=5, steps=1).levels[0]
    episode = whyrl.record(zelda, seed=2, greedy=True, level=level)
    episode[3:].save(tmp_path / "design.npz")
    branch = whyrl.what_if(zelda, whyrl.Episode.load(tmp_path / "design.npz"), 2, episode.actions[5], steps=5000)
    assert_same(branch, episode[5:])
    assert branch.levels == episode.levels[5:]
    other = whyrl.what_if(zelda, episode, 5, zelda.predict(episode[5:6]).argmin(), steps=4)
    assert other.levels[0] == episode.levels[5]
    assert whyrl.explain(zelda, other).maps.shape[0] == len(other)


def test_rivals_are_other_moves_and_only_those_are_played():
    agent = likes(0, 3, 2, 1)
    episode = whyrl.record(agent, steps=60, greedy=True)
    result = whyrl.explain(agent, episode, "contrast")
    assert set(result.rivals) == {3}
    moves = result.episode.extras["moves"]
    assert (moves[:, 1] == moves[:, 2]).all()
    assert (moves[:, 0] == -1).any()
    assert set(whyrl.explain(agent, episode.observations, "contrast").rivals) == {2}
    assert set(whyrl.explain(replace(agent, env=None), result.episode, "contrast").rivals) == {3}
    assert set(whyrl.explain(replace(agent, env=Corridor(seeded=False)), episode, "contrast").rivals) == {2}


def test_equal_moves_are_those_with_equal_futures(rng):
    agent = whyrl.load("mspacman")
    episode = whyrl.record(agent, steps=100, frames=False)
    moves, kinds = Moves.of(*agent.meet(episode)), set()
    for step in rng.integers(60, 100, 4):
        futures = [whyrl.what_if(agent, episode, step, action, steps=6).observations for action in range(9)]
        equal = np.array([[np.array_equal(one, other) for other in futures] for one in futures])
        assert np.array_equal(moves[step][:, None] == moves[step], equal)
        kinds |= set(equal[~np.eye(9, dtype=bool)])
    assert kinds == {True, False}
