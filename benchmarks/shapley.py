"""`shapley` against the shap package's explainers, at equal error."""

import time

import numpy as np
import shap
import torch
from torch import nn

import whyrl
from benchmarks.timing import table

STATES, BASELINES = 12, 32
EXACT = 1e-4  # An error that is only rounding.


def network(features, width, activation):
    torch.manual_seed(0)
    layers = nn.Linear(features, width), activation(), nn.Linear(width, width), activation(), nn.Linear(width, 4)
    for layer in layers[::2]:
        nn.init.orthogonal_(layer.weight, 2**0.5)  # As PPO starts, so that the features interact.
    return nn.Sequential(*layers)


def timed(run):
    """ms a state, and the values."""
    run()
    times = []
    for _ in range(2):
        start = time.process_time()
        values = run()
        times.append(time.process_time() - start)
    return 1000 * min(times) / STATES, values


def peers(module, x, baselines):
    """Each explainer that converges on the Shapley values, at several budgets."""
    features = x.shape[1]

    def advantage(rows):
        with torch.inference_mode():
            q = torch.cat([module(part) for part in torch.as_tensor(rows, dtype=torch.float32).split(2048)])
        return (q[:, 0] - q.mean(1)).numpy()

    masker = shap.maskers.Independent(baselines, max_samples=BASELINES)
    if features <= 10:
        exact = shap.ExactExplainer(advantage, masker)
        yield "exact", lambda: exact(x, silent=True).values
    permutation, kernel = (
        shap.PermutationExplainer(advantage, masker, seed=0),
        shap.KernelExplainer(advantage, baselines),
    )
    sampling = shap.SamplingExplainer(advantage, baselines)
    for orders in (1, 8):
        budget = orders * (2 * features + 1)
        yield "permutation", lambda n=budget: permutation(x, max_evals=n, silent=True).values
        yield "kernel", lambda n=budget: kernel.shap_values(x, nsamples=n, l1_reg=False, silent=True)
        yield "sampling", lambda n=budget: sampling.shap_values(x, nsamples=8 * n, silent=True)


def row(features, samples, width, activation):
    module, rng = network(features, width, activation), np.random.default_rng(0)
    agent, (x, baselines) = whyrl.load(module), np.split(rng.normal(size=(44, features)).astype("f4"), [STATES])

    def ours(**options):
        return whyrl.explain(agent, x, "shapley", baseline=baselines, action=0, **options).maps

    truth = ours() if features <= 10 else ours(samples=4096, seed=1)

    def error(values):
        return np.linalg.norm(values - truth) / np.linalg.norm(truth)

    own, values = timed(lambda: ours(samples=samples))
    wanted, best = error(values), {}
    for name, run in peers(module, x, baselines):
        ms, theirs = timed(run)
        if error(theirs) < EXACT:
            best[name] = min(best.get(name, np.inf), ms)
        elif wanted > EXACT:  # A sampler's error falls with the square root of its time. Its best budget counts.
            best[name] = min(best.get(name, np.inf), ms * (error(theirs) / wanted) ** 2)
    name = min(best, key=best.get)
    return str(features), f"{width}, {activation.__name__}", f"{wanted:.1%}", own, name, best[name], best[name] / own


def main():
    header = "features", "two layers of", "error", "ours, ms", "shap's best", "at that error, ms", "times as fast"
    sizes = (8, None), (8, 128), (24, None), (100, None)
    rows = (row(*size, *shape) for size in sizes for shape in ((64, nn.Tanh), (256, nn.ReLU)))
    table(f"Shapley values of a state against {BASELINES} others, ours with its reason", header, rows)
