"""Work that is spread over any `concurrent.futures` executor."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, as_completed
from typing import TYPE_CHECKING, Any, Literal, TypeVar, Unpack

from . import _engine
from ._engine import PipelineError
from ._results import Result, SweepResult
from ._running import run
from ._spec import Options, Path, Pipeline, Spec, as_json, describe
from ._tables import Table

if TYPE_CHECKING:
    import pandas

Item = TypeVar("Item")
Done = TypeVar("Done")


def spread(
    executor: Executor | None, work: Callable[[Item], Done], items: Iterable[Item], ordered: bool = True
) -> Iterator[Done]:
    """The results of `work`. What has not started is cancelled if the caller stops early."""
    if executor is None:
        yield from map(work, items)
        return
    futures = {executor.submit(work, item): None for item in items}
    try:
        while futures and ordered:
            first = next(iter(futures))
            yield first.result()
            del futures[first]  # A result may be large.
        yield from (future.result() for future in as_completed(futures))
    finally:
        for future in futures:
            future.cancel()


def _run_job(spec: Spec, job: bytes) -> bytes:
    return _engine.run_job(spec, job)


def sweep(
    pipeline: Pipeline,
    data: Table | None = None,
    *,
    vary: Mapping[str, Any] | None = None,
    draws: int | None = None,
    seeds: int | None = None,
    each: str | Sequence[str] | None = None,
    score: str | None = None,
    metric: str | None = None,
    validation: float | Literal[False] | None = None,
    inner_folds: int | None = None,
    folder: Path | None = None,
    executor: Executor | None = None,
    **options: Unpack[Options],
) -> SweepResult:
    """Tries many settings, chooses one without the test rows, and tests it. The keys are those of `[sweep]`.

    With a `folder`, the results are written there and a stopped sweep goes on. With an `executor`, the trials run on
    its workers, which must see the pipeline's files under the same paths.
    """
    if options.get("save") or options.get("collect"):
        raise PipelineError("a sweep neither saves nor collects; run the pipeline with `params=result.best`")
    keys = {f"vary.{name}": values for name, values in (vary or {}).items()}
    keys |= dict(draws=draws, seeds=seeds, each=each, score=score, metric=metric)
    keys |= dict(validation=validation, inner_folds=inner_folds)
    given = as_json({key: value for key, value in keys.items() if value is not None})
    spec = dataclasses.replace(describe(pipeline, data, **options), sweep=given)
    search, work = _engine.Sweep(spec, folder), functools.partial(_run_job, dataclasses.replace(spec, threads=1))
    try:
        while executor is not None and (jobs := search.jobs()):
            for result in spread(executor, work, jobs, ordered=False):
                search.add(result)
        return SweepResult(search.finish())
    finally:
        del search  # A traceback would keep it, and with it the lock on the folder.


@dataclasses.dataclass(frozen=True)
class KeyedResult:
    """The result of `run_by_key`."""

    #: The run of each partition.
    parts: list[Result]
    #: For each scored node, the `count`, `error` and `last` of each key.
    keys: dict[str, dict[str, dict[str, float]]]
    #: The collected columns, with the order and the index of the data.
    frame: "pandas.DataFrame"


def run_by_key(
    pipeline: Pipeline,
    data: "pandas.DataFrame",
    by: str,
    *,
    partitions: int = 16,
    executor: Executor | None = None,
    **options: Unpack[Options],
) -> KeyedResult:
    """Deals the keys of the column `by` into partitions, and runs each partition on its own.

    Each key gets what one run with `by` on its source would give it, so nothing may be pooled or written.
    """
    import numpy as np
    import pandas

    if partitions < 1 or data.empty:
        raise PipelineError("there must be at least one row and one partition")
    params = {**options.get("params", {}), f"{options.get('source', 'data')}.by": by}
    options |= {"params": params, "threads": options.get("threads", None if executor is None else 1)}
    places = data.groupby(by, sort=False, dropna=False).ngroup().to_numpy() % partitions
    rows = [np.flatnonzero(places == place) for place in range(places.max() + 1)]
    _engine.check_partitioned(describe(pipeline, data.iloc[rows[0]], **options))
    parts = list(spread(executor, functools.partial(run, pipeline, **options), (data.iloc[own] for own in rows)))
    keys = {
        name: {k: v for part in parts for k, v in part.scores[name].get("keys", {}).items()} for name in parts[0].scores
    }
    frames = [part.frame() for part in parts]
    if not parts[0].columns:
        return KeyedResult(parts, keys, data[[]])
    if [len(frame) for frame in frames] != [len(own) for own in rows]:
        raise PipelineError("the collected columns have other rows than the data, so they cannot be put in its order")
    return KeyedResult(parts, keys, pandas.concat(frames).iloc[np.argsort(np.concatenate(rows))].set_axis(data.index))
