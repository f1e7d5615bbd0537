"""The variants of `contrast`, for the table in docs/methods.md."""

import numpy as np

import whyrl
from benchmarks.timing import GAMES, played, table
from whyrl.evaluation.metrics import MEASURES, Trial

VARIANTS = {
    "`argmax`": ("argmax", {}),
    "`contrast`": ("contrast", {}),
    "`pool=false`": ("contrast", {"pool": False}),
    "`depth=1`": ("contrast", {"depth": 1}),
    "`versus=average`": ("contrast", {"versus": "average"}),
    "`versus=average,pool=false`": ("contrast", {"versus": "average", "pool": False}),
}


def figures(game, method, options):
    agent, states = played(game)
    trial = Trial(agent, whyrl.Episode(states), method, options, 0)
    share, likeness = (np.nanmean(MEASURES[name](trial)[name]) for name in ("selectivity", "action-sensitivity"))
    insertion = np.nanmean(trial.curves("black", insert=True)["advantage"])
    return f"{share * 84 * 84:,.0f}", f"{likeness:.2f}", f"{insertion:.2f}"


def main():
    header = "", "Pixels that hold 90%", "Correlation with the third-best action's map", "Insertion (black, advantage)"
    rows = (
        [name, *map(" / ".join, zip(*(figures(g, *how) for g in GAMES), strict=True))] for name, how in VARIANTS.items()
    )
    table(" / ".join(GAMES), header, rows)
