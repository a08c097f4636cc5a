"""Running a pipeline: to its end, or on rows as they come."""

import dataclasses
import tomllib
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, Unpack

from . import _engine, _tables
from ._engine import PipelineError
from ._results import Result
from ._spec import Options, Path, Pipeline, describe
from ._tables import Table


def run(
    pipeline: Pipeline,
    data: Table | None = None,
    *,
    checkpoint: Path | None = None,
    checkpoint_every: float = 30.0,
    **options: Unpack[Options],
) -> Result:
    """Runs a pipeline to the end of its input. `data` replaces the node that `source` names.

    With a `checkpoint` folder, the same call goes on where it was stopped.
    """
    spec = describe(pipeline, data, **options)
    spec = dataclasses.replace(spec, checkpoint=checkpoint, checkpoint_every=checkpoint_every)
    (told, columns), originals, keeps_rows = _engine.run(spec)
    labels = _tables.labels({} if data is None else _tables.columns(data), originals)
    return Result(told, _tables.as_given(columns, labels), getattr(data, "index", None) if keeps_rows else None)


def forecast(
    data: Table,
    target: str | Sequence[str],
    *,
    horizon: int | Iterable[int] = 1,
    by: str | Sequence[str] = (),
    known: str | Sequence[str] = (),
    exclude: str | Sequence[str] = (),
    interval: float = 0.9,
    **options: Unpack[Options],
) -> Result:
    """Does for a frame what `resflow forecast` does for a file. `Result.forecasts` has what comes next."""
    flags = {"target": target, "horizon": horizon, "by": by, "known": known, "exclude": exclude, "interval": interval}
    lists = {
        name: own if isinstance(own, Iterable) and not isinstance(own, str) else [own] for name, own in flags.items()
    }
    start = {name: _tables.head(values, 10_000) for name, values in _tables.columns(data).items()}
    sample = describe({}, start, types=options.get("types", {}))
    arguments = [f"--{name}={value}" for name, values in lists.items() for value in values]
    return run(tomllib.loads(_engine.forecast_pipeline(sample, arguments, "load" in options)), data, **options)


class Session:
    """A pipeline that takes rows as they come, in place of the node that `source` names.

    Its columns are those of the first push and those in `types`. A column that is absent later has missing values. It
    pickles as a checkpoint, which needs the files of the pipeline where they were.
    """

    _offline = False

    def __init__(self, pipeline: Pipeline, **options: Unpack[Options]) -> None:
        self._spec, self._types = describe(pipeline, **options), dict(options.get("types", {}))
        self._fields: list[_tables.Field] = []
        self._labels: _tables.Labels = {}
        self._engine: _engine.Session | None = None

    def _started(self, given: Mapping[Hashable, Any]) -> _engine.Session:
        if self._engine is None:
            fields = _tables.fields(given, self._spec.types, self._types)
            self._engine, self._fields = _engine.Session(self._spec, fields, self._offline), fields
            if any(kind == "symbol" for _, kind, _ in fields):
                self._labels = _tables.labels(given, self._engine.originals())
        return self._engine

    def _push(self, given: Mapping[Hashable, Any], learn: bool, start: bytes | None = None) -> dict[str, Any]:
        engine = self._started(given)
        for name in given.keys() - {field[0] for field in self._fields}:
            raise PipelineError(f"`{name}` was not among the first rows' columns; declare it in `types`")
        values = [
            _tables.prepared(name, kind, given[name]) if name in given else None for name, kind, _ in self._fields
        ]
        return engine.push(values, max(map(len, given.values()), default=0), learn, start)

    def push(self, rows: Table, *, learn: bool = True) -> dict[str, Any]:
        """Passes rows through the pipeline, and returns the collected columns of those that are done."""
        return _tables.as_given(self._push(_tables.columns(rows), learn), self._labels)

    def push_row(self, row: dict[Any, Any], *, learn: bool = True) -> dict[str, Any]:
        """Passes one row through the pipeline, and returns its collected values, or nothing if it is held back."""
        done = (self._engine or self._started({name: [value] for name, value in row.items()})).push_row(row, learn)
        if self._labels:
            done |= {name: own.get(done[name], done[name]) for name, own in self._labels.items() if name in done}
        return done

    def summary(self) -> Result:
        """The scores and latencies so far."""
        return Result(*self._running().summary())

    def finish(self) -> Result:
        """Ends the data, makes the outputs final and saves the models. The result has the rows that were held back."""
        told, columns = self._running().finish()
        return Result(told, _tables.as_given(columns, self._labels))

    def _running(self) -> _engine.Session:
        if self._engine is None:
            raise PipelineError("no row has been pushed yet")
        return self._engine

    def __getstate__(self) -> dict[str, Any]:
        # Plain values and the stored format alone, which later releases can read.
        spec = dataclasses.asdict(self._spec)
        checkpoint = self._engine and self._engine.checkpoint()
        return {
            "spec": spec,
            "types": self._types,
            "fields": self._fields,
            "labels": self._labels,
            "checkpoint": checkpoint,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._spec = dataclasses.replace(describe({}), **state["spec"])
        self._types, self._fields, self._engine = state["types"], state["fields"], None
        self._labels = state["labels"]
        if state["checkpoint"]:
            self._engine = _engine.Session(self._spec, self._fields, self._offline)
            self._engine.restore(state["checkpoint"])


class Model(Session):
    """What an estimator holds: a session that treats each push as a file."""

    _offline = True
    _fresh: bytes | None = None

    def push_afresh(self, given: Mapping[Hashable, Any]) -> dict[str, Any]:
        """Each such push starts from the state before the first."""
        self._fresh = self._fresh or self._started(given).checkpoint()
        return self._push(given, False, self._fresh)

    def merge(self, other: "Model") -> None:
        self._running().merge(other._running().checkpoint())

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return state | {"checkpoint": self._fresh or state["checkpoint"]}
