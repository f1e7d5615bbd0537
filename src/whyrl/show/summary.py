"""An explained episode in a few lines of text, for a terminal."""

from collections.abc import Sequence

import numpy as np

from whyrl.core.episode import Episode
from whyrl.core.explanation import Explanation
from whyrl.core.hindsight import losses_of
from whyrl.show.ending import remaining_problems
from whyrl.show.story import left_out, shares_of
from whyrl.show.text import percent, short

MOST_KINDS = 4


def summary(results: Sequence[Explanation]) -> str:
    episode = results[0].episode
    reward = "" if episode.rewards is None else f" with a total reward of {episode.rewards.sum():g}"
    lines = [f"Explained {len(episode):,} steps{reward}. {episode.outcome}".strip(), *episode.origin.get("notes", [])]
    if episode.levels:
        return "\n".join([*lines, str(episode.levels[-1]), *remaining_problems(episode)])
    lines.append(_games(episode))
    if shares := next((shares_of(result) for result in results if result.reasons), []):
        kinds = ", ".join(f"{kind} ({percent(share)})" for kind, share in shares[:MOST_KINDS])
        lines.append(f"What counted most: {kinds}.")
    return "\n".join(filter(None, [*lines, *map(str, losses_of(episode)), left_out(episode)]))


def _games(episode: Episode) -> str:
    """The total of several games says little, and nothing where every step costs the same."""
    if episode.rewards is None or episode.ends is None or episode.first_step or episode.ends.sum() < 2:
        return ""
    ends = np.flatnonzero(episode.ends)
    mean = episode.rewards[: ends[-1] + 1].sum() / len(ends)
    return f"Its {len(ends):,} whole games scored {short(mean)} on average."
