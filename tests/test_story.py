"""What pages and videos say: names of panels, what happened, the bars and the key moments."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from showing import LOSS, story_of, with_a_mistake
from torch import nn
from worlds import played

import whyrl
from whyrl.core.hindsight import MOVES, Loss, with_hindsight
from whyrl.show.panels import differences, panels_for
from whyrl.show.summary import summary


def rater(*ratings, name="rater"):
    """An agent that gives these Q-values in every state."""
    network = nn.Linear(3, len(ratings))
    network.weight.data[:], network.bias.data[:] = 0, torch.tensor(ratings)
    return replace(whyrl.load(network, outputs="q"), name=name)


def logged(count=6, **changes):
    episode = whyrl.Episode(np.ones((count, 3)), [0] * count, [1] * count, action_names=["LEFT", "RIGHT", "UP"])
    return episode.changed(**changes)


def bars_of(result, step=0):
    (choices,) = story_of(result).choices.values()
    return choices.bars(step)


def test_panels_are_told_apart_by_option_action_and_agent(enduro, drive):
    patches = [whyrl.explain(enduro, drive[40:41], "occlusion", patch=patch) for patch in (42, 12)]
    assert [panel.title for panel in panels_for(patches)] == ["occlusion patch=42", "occlusion patch=12"]

    sides = panels_for([whyrl.explain(rater(3, 2, 1), logged(), "gradient", action=a) for a in ("LEFT", "RIGHT")])
    assert [panel.title for panel in sides] == ["gradient for LEFT", "gradient for RIGHT"]
    assert [panel.subject(0) for panel in sides] == ["Explains LEFT", "Explains RIGHT (not taken)"]

    story = story_of(*(whyrl.explain(rater(best, 2, 1), logged(), "gradient") for best in (3, 9)))
    assert [panel.title for panel in story.panels] == ["gradient · rater (1)", "gradient · rater (2)"]
    assert [choices.bars(0)[0].text for choices in story.choices.values()] == ["3.00", "9.00"]


def test_the_difference_of_two_panels_is_offered(enduro, drive):
    results = [whyrl.explain(enduro, drive[40:42], "gradient", action=action) for action in ("LEFT", "RIGHT")]
    (difference,) = differences(panels_for([*results, whyrl.explain(enduro, drive[40:42])]), "paper")
    assert np.array_equal(difference.explanation.maps, results[0].maps - results[1].maps)


def test_contrast_names_its_rival():
    (panel,) = panels_for([whyrl.explain(rater(3, 1, 2), logged(), "contrast")])
    assert panel.subject(0) == "Explains LEFT against UP"
    assert [key.text for key in panel.adapters[0].keys(0)] == ["for LEFT", "for UP"]


def test_a_random_move_is_not_explained_as_if_chosen():
    story = story_of(whyrl.explain(rater(1, 2, 3), logged(explored=np.arange(6) == 2), "gradient"))
    assert story.headline(2) == "This move was random. By choice it would choose “UP”."
    assert [bool(story.lead.note(step)) for step in (1, 2)] == [False, True]
    assert story.events(2) == [("random", "Random move")]


def test_lost_lives_and_ends_are_marked_and_each_game_counts_anew():
    episode = logged(lives=np.array([2, 2, 1, 1, 2, 2]), ends=np.arange(6) == 3)
    story = story_of(whyrl.explain(rater(3, 2, 1), episode, "gradient"))
    assert (story.marks["life"], story.marks["end"]) == ([1], [3])
    assert story.running_totals.tolist() == [1, 2, 3, 4, 1, 2]
    assert ("Total in game 2", "1") in story.facts(4)


def test_a_summary_gives_the_games_mean_and_the_losses_that_were_left_out():
    episode = logged(7, lives=np.array([3, 2, 1, 3, 2, 2, 3]), ends=np.isin(range(7), [2, 5]))
    episode = with_hindsight(episode, [Loss("life", 0, 1)], [])
    lines = summary([whyrl.explain(rater(3, 2, 1), episode, "gradient")]).splitlines()
    assert lines[1] == "Its 2 whole games scored 3 on average."
    assert lines[-1].startswith("At least 2 more lost lives were not looked into")


def test_close_ratings_get_close_bars():
    bars = bars_of(whyrl.explain(rater(82.1, 81.5, 41.05), logged(), "gradient"))
    assert [(bar.start, bar.end) for bar in bars] == [(0, 1), (0, 0.993), (0, 0.5)]
    assert [bar.aside for bar in bars] == ["best", "-0.6", "-41"]


def test_the_same_moves_share_a_bar():
    moves = np.array([[0, 1, 0], [-1, -1, -1]] * 3)
    result = whyrl.explain(rater(3, 2, 1), logged(extras={MOVES: moves}), "gradient")
    assert [bar.name for bar in bars_of(result)] == ["LEFT = UP", "RIGHT"]
    assert [bar.name for bar in bars_of(result, 1)] == ["LEFT", "RIGHT", "UP"]


def test_components_stand_in_their_ranges_and_masked_actions_are_struck_out():
    result = whyrl.explain(*played("features", "continuous")[1:], "gradient")
    for bar, setting in zip(bars_of(result), result.outputs[0], strict=True):
        assert [bar.start, bar.end] == pytest.approx(sorted([0.5, (setting + 1) / 2]), abs=1e-3)
        assert bar.aside == "-1 to 1"
    result = whyrl.explain(*played("memory", "masked")[1:], "argmax")
    assert [bar.state != "masked" for bar in bars_of(result)] == result.episode.masks[0].tolist()
    assert ("Decided by memory", f"{result.from_memory[5]:.0%}") in story_of(result).facts(5)


def test_more_moments_than_a_review_found_are_made_up_by_highlights(enduro, drive):
    story = story_of(with_a_mistake(whyrl.explain(enduro, drive)))
    assert [(moment.step, moment.mistake) for moment in story.moments()] == [(LOSS.step, True)]
    more = story.moments(2)
    assert sorted(moment.mistake for moment in more) == [False, True]
    assert more[1].step - more[0].step >= 20


def test_a_continuous_agents_moment_is_its_most_unusual_action():
    result = whyrl.explain(*played("features", "continuous")[1:], "gradient")
    result.outputs[:] = -0.9, 0.9
    result.outputs[7] = 0.5, 0.5
    assert [moment.step for moment in story_of(result).moments(1)] == [7]
