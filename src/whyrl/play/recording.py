"""`record`: let an agent play, and keep what it saw and did."""

from itertools import islice
from typing import Any

from whyrl.agent.agent import Agent
from whyrl.core.batches import as_given
from whyrl.core.episode import Episode
from whyrl.core.errors import WhyrlError, whole_number
from whyrl.core.files import check_size
from whyrl.core.progress import track
from whyrl.core.shortfall import shortfall
from whyrl.environments.making import atari_game, opened
from whyrl.environments.rewrapping import refuse_unknown
from whyrl.graph.threads import one_thread
from whyrl.loaders.loading import as_agent
from whyrl.play.collecting import collect
from whyrl.play.design import design, designs_levels
from whyrl.play.emulator import Emulator, keep_for
from whyrl.play.gym import GymWorld
from whyrl.play.rollout import EPSILON, Habit, rollout
from whyrl.sensors import Features

MAX_STEPS = 100_000
MAX_BYTES = 8 * 2**30


@one_thread()
def record(
    agent: Any,
    *,
    env: Any = None,
    steps: int | None = None,
    seed: int = 0,
    greedy: bool | None = None,
    epsilon: float | None = None,
    frames: bool = True,
    **settings: Any,
) -> Episode:
    """Play `steps` steps, starting new games as needed, or without `steps` one whole game.

    Q-agents play greedily with 1% random actions (`epsilon`), and policies sample, unless `greedy` says
    otherwise. Continuous actions are the deterministic ones. `frames=False` keeps no colour frames.

    A level agent designs one level, from `level=` or from a random start of `size=`, in at most `steps` steps.
    `criteria` are ranges by statistic, and `locks` is true at the tiles that must not change. It stops when it is
    going nowhere, and `outcome` says why. The other `settings` are its environment's: `change_percentage` (0.4, or 1
    for a controllable generator), `goal` and `weights`.
    """
    agent = as_agent(agent)
    steps = None if steps is None else whole_number("steps", steps, 1, MAX_STEPS)
    seed, source = whole_number("seed", seed, 0, 2**63), env_of(agent, env)
    settings = {name: value for name, value in settings.items() if value is not None}
    if designs_levels(agent, source):
        return design(agent, source, steps, seed, greedy, epsilon, **settings)
    if settings:
        raise WhyrlError(f"{next(iter(settings))} is no option for {agent.name}, which is not a level agent.")
    with opened(source, agent.preprocessing, render=frames) as made:
        world = GymWorld(agent, made, seed, restart=steps is not None, notes=True, frames=frames)
        habit = Habit.of(world.player.actions, seed, greedy, epsilon)
        return _play(agent, world, habit, steps, snapshots=bool(atari_game(source)))


def env_of(agent: Agent, env: Any) -> Any:
    """The environment that was given, or else the agent's own."""
    if env is None and agent.env is None:
        refuse_unknown(agent.wrappers, agent.name)  # Naming the environment would not do.
        raise WhyrlError(
            f"{agent.name} does not say what it plays. Name the environment with --env (in Python, env=). "
            "Without one, states that were logged elsewhere can still be explained, with --states FILE."
        )
    return agent.env if env is None else env


def _play(agent: Agent, world: GymWorld, habit: Habit, steps: int | None, *, snapshots: bool) -> Episode:
    player, first = world.player, world.first
    state_bytes = sum(batch.nbytes for batch in first.states.values())
    limit = steps or min(MAX_STEPS, MAX_BYTES // state_bytes)
    check_size(f"An episode of {limit:,} such states", limit * state_bytes, MAX_BYTES)
    named = {name: list(s.names) for name, s in first.sensors.items() if isinstance(s, Features) and s.names}
    first = first.changed(
        action_space=player.actions,
        action_names=list(player.actions.names),
        feature_names=as_given(named) or [],
        origin=first.origin | habit.settings(),
    )
    played = track(islice(rollout(player, world, habit), limit), "Playing", steps)
    if snapshots:
        emulator = Emulator(world)
        episode = collect(first, emulator.watching(played))
        keep_for(episode, emulator)
    else:
        episode = collect(first, played)
    if habit.epsilon <= EPSILON and (note := shortfall(agent.metadata, episode)):
        episode.origin["notes"] = [*episode.origin.get("notes", []), note]
    return episode
