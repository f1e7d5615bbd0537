"""An explained episode in a few lines of text, for a terminal."""

from collections.abc import Sequence

from whyrl.core.explanation import Explanation
from whyrl.core.hindsight import losses_of
from whyrl.show.ending import remaining_problems
from whyrl.show.story import shares_of
from whyrl.show.text import percent

MOST_KINDS = 4


def summary(results: Sequence[Explanation]) -> str:
    episode = results[0].episode
    reward = "" if episode.rewards is None else f" with a total reward of {episode.rewards.sum():g}"
    lines = [f"Explained {len(episode):,} steps{reward}. {episode.outcome}".strip(), *episode.origin.get("notes", [])]
    if episode.levels:
        return "\n".join([*lines, str(episode.levels[-1]), *remaining_problems(episode)])
    if shares := next((shares_of(result) for result in results if result.reasons), []):
        kinds = ", ".join(f"{kind} ({percent(share)})" for kind, share in shares[:MOST_KINDS])
        lines.append(f"What counted most: {kinds}.")
    return "\n".join([*lines, *map(str, losses_of(episode))])
