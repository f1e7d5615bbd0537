"""Run a sweep's parts here, in local processes or on a Dask cluster, and keep each as it finishes."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from itertools import islice, product
from pathlib import Path
from typing import Any

import cloudpickle
import joblib
import numpy as np

from whyrl.core.errors import WhyrlError, require, whole_number
from whyrl.core.files import PathLike, atomic, make_folder, reading
from whyrl.core.progress import track
from whyrl.graph.threads import one_thread
from whyrl.storage.npz import read_arrays

Values = dict[str, np.ndarray]  # By the name of a row.
Measures = Mapping[str, Callable[[Any], Values]]  # By name, functions of a trial.
Task = tuple[str, Any, Measures]  # A key, a trial, and the measures that are still to do.
Done = tuple[str, dict[str, Values]]
MAX_BYTES = 2**28  # Of a finished part.
MOST_WORKERS = 1024


@dataclass(frozen=True)
class Where:
    workers: int | None  # Local processes. None is one for each core.
    scheduler: str | None  # A Dask cluster's address, to use in place of those.
    cache: Path | None

    @classmethod
    def of(cls, workers: int | None, scheduler: str | None, cache: PathLike | None) -> "Where":
        workers = None if workers is None else whole_number("workers", workers, 1, MOST_WORKERS)
        return cls(workers, scheduler, make_folder(cache) if cache else None)

    def kept(self, key: str, metric: str) -> Values | None:
        if not self.cache or not (path := self.cache / f"{key}-{metric}.npz").is_file():
            return None
        with reading(path, "a finished part (delete it)", MAX_BYTES):
            return read_arrays(path, MAX_BYTES)

    def keep(self, key: str, metric: str, values: Values) -> None:
        if self.cache:
            with atomic(self.cache / f"{key}-{metric}.npz") as draft, draft.open("wb") as file:
                np.savez(file, **values)  # type: ignore[arg-type]


@one_thread()
def work(key: str, trial: Any, measures: Measures) -> Done:
    return key, {name: measure(trial) for name, measure in measures.items()}


def run(trials: Mapping[str, Any], measures: Measures, where: Where, description: str) -> dict[str, dict[str, Values]]:
    """Each trial's values by measure. `trials` are keyed by a fingerprint of all that decides them."""
    found: dict[str, dict[str, Values]] = {key: {} for key in trials}
    for key, name in product(trials, measures):
        if (values := where.kept(key, name)) is not None:
            found[key][name] = values
    to_do = {key: {name: measures[name] for name in measures if name not in found[key]} for key in trials}
    tasks = [(key, trial, to_do[key]) for key, trial in trials.items() if to_do[key]]
    finished = _on_cluster(tasks, where.scheduler) if where.scheduler else _locally(tasks, where.workers)
    for key, results in track(finished, description, len(tasks)):
        found[key] |= results
        for name, values in results.items():
            where.keep(key, name, values)
    return found


def _locally(tasks: Sequence[Task], workers: int | None) -> Iterator[Done]:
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
        threads = max(1, sum(client.nthreads().values()))
        waiting = distributed.as_completed(list(islice(futures, 2 * threads)), loop=client.loop)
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
