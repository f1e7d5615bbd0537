"""Nothing that a user has is lost or changed."""

import stat

import numpy as np
import pytest
from conftest import ROOT
from networks import Duel, states
from torch import nn

import whyrl
from whyrl import WhyrlError
from whyrl.core.hindsight import moments_of, with_hindsight


def test_saving_bare_states_first_keeps_the_episode(enduro, drive, tmp_path):
    short = drive[:3]
    whyrl.save([whyrl.explain(enduro, short.observations), whyrl.explain(enduro, short)], tmp_path / "both.npz")
    episode = whyrl.Episode.load(tmp_path / "both.npz")
    assert np.array_equal(episode.actions, short.actions)
    assert np.array_equal(episode.frames, short.frames)
    other = whyrl.Episode(short.observations, (short.actions + 1) % 9)
    with pytest.raises(WhyrlError, match="different actions"):
        whyrl.save([whyrl.explain(enduro, each) for each in (short, other)], tmp_path / "both.npz")


def test_a_result_does_not_share_the_callers_arrays():
    x, usual = states(), states(2, seed=1)
    results = whyrl.explain(Duel(), x), whyrl.explain(Duel(), whyrl.Episode(x), "occlusion", baseline=usual)
    x[:] = usual[:] = 0
    assert all(np.array_equal(result.episode.observations, states()) for result in results)
    assert np.array_equal(results[1].options["baseline"], states(2, seed=1))


def test_saving_over_a_file_keeps_its_mode_and_its_links(drive, tmp_path):
    file, link = tmp_path / "run.npz", tmp_path / "latest.npz"
    file.touch(0o600)
    link.symlink_to(file)
    drive[:2].save(link)
    assert (link.is_symlink(), stat.S_IMODE(file.stat().st_mode), len(whyrl.Episode.load(file))) == (True, 0o600, 2)


def test_assigned_frames_are_the_episodes_frames(drive, tmp_path):
    episode = drive[:2]
    episode.frames = 255 - episode.frames
    episode.save(tmp_path / "run.npz")
    assert np.array_equal(whyrl.Episode.load(tmp_path / "run.npz").frames, 255 - drive.frames[:2])


def test_an_episode_says_how_it_was_made(tmp_path):
    whyrl.record(nn.Linear(4, 2), env="CartPole-v1", steps=30, seed=7, epsilon=0.5)[10:].save(tmp_path / "run.npz")
    episode = whyrl.Episode.load(tmp_path / "run.npz")
    assert (episode.seed, episode.origin["epsilon"], episode.origin["greedy"]) == (7, 0.5, True)
    assert episode.origin["versions"]["numpy"] == np.__version__
    assert (len(episode), len(episode.lead_in), episode.explored.any(), episode.lives) == (20, 10, True, None)
    assert whyrl.record("mspacman", steps=2).lives.tolist() == [3, 3]


@pytest.mark.parametrize("steps", [3, slice(5, 5), slice(0, 9, 2)])
def test_steps_are_cut_as_a_range(drive, steps):
    with pytest.raises(WhyrlError, match="range"):
        drive[steps]


def test_reasons_of_version_2_open_and_their_game_can_be_played_again():
    argmax, objects = whyrl.load_explanations(ROOT / "tests/data/reasons-v2.npz")
    assert (argmax.streams.keys(), objects.maps.sum()) == ({"value", "advantage"}, pytest.approx(4.4262724))
    assert str(objects.reasons[0]).startswith("It goes right because of the alien above it to the left.")
    episode = objects.episode
    again = whyrl.what_if("spaceinvaders", episode, 0, episode.actions[0], steps=2)
    assert np.array_equal(again.observations, episode.observations[:2])


def test_a_review_is_kept_whichever_explanation_has_it(enduro, drive, tmp_path):
    plain, reviewed = (whyrl.explain(enduro, each) for each in (drive[:5], with_hindsight(drive[:5], [], [3])))
    whyrl.save([plain, reviewed], tmp_path / "both.npz")
    assert moments_of(whyrl.Episode.load(tmp_path / "both.npz"), 1) == [3]
