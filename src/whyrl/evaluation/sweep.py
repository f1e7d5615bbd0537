"""Run a sweep's parts here, in local processes or on a Dask cluster, and keep each as it finishes."""

import hashlib
from collections.abc import Iterator, Sequence
from concurrent.futures.process import BrokenProcessPool
from itertools import islice
from pathlib import Path

import cloudpickle
import numpy as np

from whyrl.core.errors import WhyrlError, require
from whyrl.core.files import atomic, reading
from whyrl.core.progress import track
from whyrl.evaluation.metrics import MEASURES, Trial, Values
from whyrl.graph.threads import one_thread
from whyrl.storage.npz import read_arrays

Task = tuple[str, Trial, Sequence[str]]  # A key, and the metrics that are still to do.
Done = tuple[str, dict[str, Values]]
MAX_BYTES = 2**28


@one_thread()
def work(key: str, trial: Trial, metrics: Sequence[str]) -> Done:
    return key, {metric: MEASURES[metric](trial) for metric in metrics}


def run(
    trials: dict[str, Trial], metrics: Sequence[str], cache: Path | None, workers: int | None, scheduler: str | None
) -> dict[str, dict[str, Values]]:
    """Each trial's values by metric. `trials` are keyed by a fingerprint of all that decides them."""
    found: dict[str, dict[str, Values]] = {key: {} for key in trials}
    for key, metric in ((key, metric) for key in trials for metric in metrics):
        if cache and (path := cache / f"{key}-{metric}.npz").is_file():
            with reading(path, "a finished part (delete it)", MAX_BYTES):
                found[key][metric] = read_arrays(path, MAX_BYTES)
    tasks = [
        (key, trial, todo) for key, trial in trials.items() if (todo := [m for m in metrics if m not in found[key]])
    ]
    finished = _on_cluster(tasks, scheduler) if scheduler else _locally(tasks, workers)
    for key, results in track(finished, "Evaluating", len(tasks)):
        found[key] |= results
        for metric, values in results.items() if cache else ():
            with atomic(Path(str(cache), f"{key}-{metric}.npz")) as draft, draft.open("wb") as file:
                np.savez(file, **values)  # type: ignore[arg-type]
    return found


def _locally(tasks: Sequence[Task], workers: int | None) -> Iterator[Done]:
    joblib = require("joblib", "evaluate")
    parallel = joblib.Parallel(
        max(1, min(workers or joblib.cpu_count(), len(tasks))),
        return_as="generator_unordered",
        batch_size=1,
        max_nbytes=None,
    )
    try:
        yield from parallel(joblib.delayed(work)(*task) for task in tasks)
    except BrokenProcessPool as error:
        raise WhyrlError("A worker was killed, perhaps for memory. Run the sweep again to go on from there.") from error


def _on_cluster(tasks: Sequence[Task], address: str) -> Iterator[Done]:
    """Only a few tasks wait at a time, since each carries its agent. Dask reruns those of a lost worker."""
    distributed = require("distributed", "cluster")
    try:
        client = distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise WhyrlError(f"No Dask scheduler answers at {address}. Start one, or leave out --scheduler.") from error
    with client:
        futures = (client.submit(_unpack_and_work, cloudpickle.dumps(task), pure=False) for task in tasks)
        waiting = distributed.as_completed(
            list(islice(futures, 2 * max(1, sum(client.nthreads().values())))), loop=client.loop
        )
        for future in waiting:
            yield future.result()
            waiting.update(list(islice(futures, 1)))


def _unpack_and_work(task: bytes) -> Done:
    return work(*cloudpickle.loads(task))


def fingerprint(*parts: object) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(np.ascontiguousarray(part).data if isinstance(part, np.ndarray) else ascii(part).encode())
    return digest.hexdigest()[:24]
