"""Trajectories from files, data frames and Minari, and the names that environments give their features."""

import gymnasium
import numpy as np
import pandas as pd
import pytest
from gymnasium import spaces, wrappers
from networks import Custom, close
from torch import nn
from worlds import Remembers

import whyrl
from whyrl import WhyrlError
from whyrl.actions import Discrete
from whyrl.core import labels
from whyrl.environments.wrappers import ChannelsFirst, Stack, TimeFeature
from whyrl.loaders.logs import read_log
from whyrl.sensors import Features

STATES = [[0.5, -1.25, 1], [2, 0.001, 0], [-3, 4, 1]]
TABLE = "step,x,speed é,down,action,reward,done\n0,0.5,-1.25,1,1,2,0\n1,2,1e-3,0,0,0,1\n2,-3,4,1,1,0.5,0\n"


def agent_of(**sensors):
    return whyrl.Agent(nn.Linear(3, 2), sensors or {"": Features((3,))}, Discrete(("Left", "Right"), "q"))


def table(tmp_path, text, agent=None, encoding="utf-8"):
    (tmp_path / "log.csv").write_bytes(text.encode(encoding))
    return read_log(tmp_path / "log.csv", agent or agent_of())


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (TABLE, "utf-8"),
        (TABLE.replace("\n", "\r\n"), "utf-8-sig"),
        (TABLE.replace(",", "\t"), "utf-16"),
        (TABLE.replace(",", ";").replace(".", ","), "cp1252"),
        (f"Run 7, 12 May\n,,\n{TABLE}\n\n".replace("\n", ",\n"), "utf-8"),
        (TABLE.replace("step", "").replace("action,reward,done", "Action, Reward, Terminated"), "utf-8"),
        (TABLE.replace(",1,1,", ",True,right,").replace("step", "# step"), "utf-8"),
        (TABLE.replace("done\n", "done,Remarks\nn,m,m/s,-,-,points,-,-\n").replace(",0\n1", ",0,late\n1"), "utf-8"),
    ],
)
def test_tables_as_they_are_really_saved(tmp_path, text, encoding):
    episode = table(tmp_path, text, encoding=encoding)
    assert episode.observations.tolist() == STATES
    assert episode.feature_names == ["x", "speed é", "down"]
    assert (episode.actions.tolist(), episode.rewards.tolist()) == ([1, 0, 1], [2, 0, 0.5])
    assert episode.ends.tolist() == [False, True, False]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,2,3\n4,5,6", "no header"),
        ("x,y,z\n", "no rows of numbers"),
        ("x,y\n1,2,3", "header in line 1 has 2 names"),
        ("x,y,z\n1,2,3\n\n4,,6", "line 4, 'y' is empty"),
        ("x,y,z\n1,2,3\n4,nan,6", "line 3, 'y' holds 'nan'"),
        ("x,y,z\n1,2,3\n4,5,6,7", "line 3 has 4 cells"),
        ('x,y,z\n1,2,3\n4,"1,234",6', "holds '1,234'"),
        ("x;y;z\n1,5;2;3\n4;1.234;6", "holds '1.234'.*decimal comma"),
        ("x,y,z,w\n1,2,3,4", r"4 features \(x, y, z, w\), but agent takes 3"),
        ("step,x,y\n1,2,3", "2 features"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(tmp_path, text, message):
    with pytest.raises(WhyrlError, match=f"log.csv: .*{message}"):
        table(tmp_path, text)


def test_only_the_steps_that_are_wanted_are_read(tmp_path):
    (tmp_path / "log.csv").write_text("x,y,z,episode\n1,2,3,0\n4,5,6,1\n7,,9,1")
    episode = read_log(tmp_path / "log.csv", agent_of(), steps=1)
    assert (episode.observations.tolist(), episode.ends.tolist()) == ([[1, 2, 3]], [True])


def test_a_table_that_pandas_saved_from_an_array(tmp_path):
    episode = table(tmp_path, pd.DataFrame(STATES).to_csv())
    assert (episode.observations.tolist(), episode.feature_names) == (STATES, [])


def test_columns_are_put_in_the_agents_order(tmp_path):
    named = agent_of(**{"": Features((3,), ("x", "y", "z"))})
    assert table(tmp_path, "Z,note,X,y\n3,a,1,2", named).observations.tolist() == [[1, 2, 3]]
    with pytest.raises(WhyrlError, match="another order"):
        named.predict(pd.DataFrame(STATES, columns=["z", "x", "y"]))
    pair = agent_of(goal=Features((1,)), arm=Features((2,)))
    episode = table(tmp_path, "arm.x,goal.x,arm.y,action_0,action_1,episode\n1,2,3,4,5,0\n1,2,3,4,5,1", pair)
    assert {name: batch[0].tolist() for name, batch in episode.states.items()} == {"goal": [2], "arm": [1, 3]}
    assert episode.feature_names == {"goal": ["x"], "arm": ["x", "y"]}
    assert (episode.actions[0].tolist(), episode.ends.tolist()) == ([4, 5], [True, False])


def test_archives(tmp_path):
    def read(agent=None, **arrays):
        np.savez(tmp_path / "log.npz", **arrays)
        return read_log(tmp_path / "log.npz", agent or agent_of())

    ends = {"terminations": [0, 0, 1], "truncations": [1, 0, 0]}
    episode = read(obs=STATES, acts=[1, 0, 1], infos=[{}] * 3, feature_names=["a", "b", "c"], **ends)
    assert (episode.observations.tolist(), episode.actions.tolist()) == (STATES, [1, 0, 1])
    assert (episode.ends.tolist(), episode.feature_names) == ([True, False, True], ["a", "b", "c"])
    assert read(arr_0=STATES, episode_starts=[1, 0, 1]).ends.tolist() == [False, True, False]
    pair = agent_of(state=Features((3,)), goal=Features((3,)))
    assert list(read(pair, goal=STATES, state=STATES, other=[1]).observations) == ["state", "goal"]
    episode.save(tmp_path / "own.npz")
    np.save(tmp_path / "plain.npy", STATES)
    assert [read_log(tmp_path / n, agent_of()).observations.tolist() for n in ("own.npz", "plain.npy")] == [STATES] * 2
    for arrays, message in (
        ({"a": STATES, "b": STATES}, "Save the states as 'observations'"),
        ({"obs": STATES, "states": STATES}, "both stand for the observations"),
        ({"obs": [{"a": 1}]}, "holds Python objects"),
    ):
        with pytest.raises(WhyrlError, match=message):
            read(**arrays)


def test_a_data_frame_names_the_features():
    network, frame = nn.Linear(3, 2), pd.DataFrame(STATES * 3, columns=["x", "speed", "down"]).astype({"down": bool})
    result = whyrl.explain(network, frame)
    assert result.episode.sensors[""].names == ("x", "speed", "down")
    close(result.maps, whyrl.explain(network, STATES * 3).maps)
    assert not whyrl.Episode(pd.DataFrame(STATES)).feature_names


def test_a_minari_episode(rng):
    from minari import EpisodeData

    seen, ends = rng.random((5, 5)), np.array([False, False, False, True])
    logged = EpisodeData(0, seen, np.array([1, 0, 2, 1]), np.ones(4), ~ends & ends, ends, {})
    agent = whyrl.load(Remembers(nn.Linear(48, 3)))
    result = whyrl.explain(agent, logged, "z+")
    close(result.outputs, agent.predict(whyrl.Episode(seen[:4])))
    assert (result.actions.tolist(), result.episode.ends.tolist()) == ([1, 0, 2, 1], ends.tolist())
    texts = EpisodeData(0, {"x": seen, "mission": ["go"] * 5}, logged.actions, logged.rewards, ends, ends, {})
    assert list(whyrl.explain(Custom(lambda self, x: self.f(x["x"]), f=nn.Linear(5, 3)), texts, "z+").maps) == ["x"]


def first_steps(env, outputs=None):
    size = int(np.prod(env.observation_space.shape))
    network = nn.Sequential(nn.Flatten(), nn.Linear(size, spaces.flatdim(env.action_space)))
    return whyrl.record(whyrl.load(network, outputs=outputs), env=env, steps=2, frames=False)


@pytest.mark.parametrize(
    "name",
    ["Pendulum-v1", "BipedalWalkerHardcore-v3", "LunarLanderContinuous-v3", "MountainCarContinuous-v0", "Acrobot-v1"],
)
def test_standard_environments_have_real_names(name):
    if "Walker" in name or "Lander" in name:
        pytest.importorskip("Box2D")
    episode = first_steps(gymnasium.make(name))
    assert len(set(episode.feature_names)) == episode.observations.shape[1]
    assert not any(each.startswith(("action", "component")) for each in episode.action_names)


def test_the_lists_of_names_have_the_sizes_that_mujoco_gives():
    sizes = {"Ant": (27, 105, 111), "HalfCheetah": (17,), "Hopper": (11,), "Humanoid": (348, 376), "Pusher": (23,)}
    sizes |= {"InvertedDoublePendulum": (9, 11), "Reacher": (10, 11), "Swimmer": (8,), "Walker2d": (17,)}
    assert all(len(set(labels.feature_names(f"{env}-v5", n))) == n for env, counts in sizes.items() for n in counts)


def test_names_follow_wrappers_or_end_at_them():
    def car():
        return gymnasium.make("MountainCar-v0")

    expected = ["1 step ago, position", "1 step ago, velocity", "now, position", "now, velocity"]
    assert first_steps(wrappers.FlattenObservation(wrappers.FrameStackObservation(car(), 2))).feature_names == expected
    assert first_steps(Stack(2)(car())).feature_names == expected
    assert first_steps(TimeFeature()(car())).feature_names == ["position", "velocity", "time left"]
    assert not first_steps(wrappers.TransformObservation(car(), lambda x: x[::-1], None)).feature_names


def test_minigrid_is_a_board_of_named_things(tmp_path):
    from minigrid.wrappers import ImgObsWrapper

    episode = first_steps(ImgObsWrapper(gymnasium.make("MiniGrid-Empty-5x5-v0")))
    turned = first_steps(ChannelsFirst(("",))(ImgObsWrapper(gymnasium.make("MiniGrid-Empty-5x5-v0"))))
    assert turned.sensors[""] == episode.sensors[""].as_encoded()
    episode.save(tmp_path / "a.npz")
    grid = whyrl.Episode.load(tmp_path / "a.npz").sensors[""]
    things = dict(zip(grid.regions().names, episode.observations[0, ..., 0].flat, strict=True))
    assert [grid.codes[0][things[f"the cell ({place})"]] for place in ("2 right, 2 ahead", "1 left, 0 ahead")] == [
        "goal",
        "wall",
    ]
    assert (grid, episode.action_names[:3]) == (episode.sensors[""], ["turn left", "turn right", "forward"])


def test_highway_is_a_table_of_cars():
    episode = first_steps(gymnasium.make("highway_env:highway-fast-v0", config={"vehicles_count": 5}))
    assert episode.sensors[""].regions().names[4:7] == ["own car, vy", "car 1, presence", "car 1, x"]
    assert episode.action_names == ["lane left", "idle", "lane right", "faster", "slower"]
