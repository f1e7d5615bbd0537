"""`whyrl list`."""

import textwrap


def list_everything() -> None:
    """Show the bundled agents, the methods, the metrics and the environments."""
    from whyrl.atari.games import games
    from whyrl.evaluation.catalogue import METRICS
    from whyrl.levels.games import ENVS
    from whyrl.loaders.bundled import BUNDLED, describe_bundled
    from whyrl.methods.table import METHODS

    tables = {
        "Agents": {
            **{name: describe_bundled(name) for name in BUNDLED},
            "pcgrl/GAME/REP/N": "gym-pcgrl's 27, by download.",
        },
        "Methods": {name: method.caption for name, method in METHODS.items()},
        "Metrics": METRICS,
    }
    for title, table in tables.items():
        print(title, *(f"  {name:<22}{text}" for name, text in table.items()), "", sep="\n")
    wrapper = textwrap.TextWrapper(110, initial_indent="  ", subsequent_indent="  ", break_on_hyphens=False)
    for title, names in (("Level environments", ENVS), ("Atari games (any other Gymnasium id works too)", games())):
        print(title, wrapper.fill(", ".join(names)), "", sep="\n")
