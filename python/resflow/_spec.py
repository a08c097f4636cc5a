"""A pipeline with all that a call adds to it, in a form that can be pickled and that the engine reads."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias, TypedDict, Unpack

import numpy as np

from . import _engine, _tables
from ._tables import Table

Path: TypeAlias = str | os.PathLike[str]
#: A pipeline file, or its content as a dict.
Pipeline: TypeAlias = Path | Mapping[str, Any]


class Options(TypedDict, total=False):
    """What every way of running a pipeline takes."""

    #: Values for params and for keys given as `node.key`, as with `--set`.
    params: Mapping[str, Any]
    #: References whose columns are returned.
    collect: str | Sequence[str]
    #: The node that the caller's rows replace. The default is `data`.
    source: str
    #: The types of some columns, as in `{"label": "symbol"}`.
    types: Mapping[Any, str]
    seed: int | None
    threads: int | None
    save: Path | None
    load: Path | None
    frozen: bool


@dataclass(frozen=True)
class Spec:
    path: Path | None
    document: str
    params: list[tuple[str, str]]
    collect: list[str]
    source: str
    seed: int | None
    threads: int | None
    save: Path | None
    load: Path | None
    frozen: bool
    data: list[tuple[str, str, object]] | None = None
    #: The types and the markers of missing values that the pipeline gives its source.
    types: dict[str, str] = field(default_factory=dict)
    missing: Sequence[str] = ()
    sweep: Sequence[tuple[str, str]] = ()
    checkpoint: Path | None = None
    checkpoint_every: float = 30.0


def _plain(value: Any) -> Any:
    match value:
        case None:
            return []  # which a pipeline takes for unset
        case np.ndarray() | np.generic():
            return _plain(value.tolist())
        case os.PathLike():
            return os.fspath(value)
        case Mapping():
            return {key: _plain(item) for key, item in value.items()}
        case list() | tuple() | range():
            return [_plain(item) for item in value]
    return value


def as_json(values: Mapping[str, Any]) -> list[tuple[str, str]]:
    return [(name, json.dumps(_plain(value), allow_nan=False)) for name, value in values.items()]


def describe(pipeline: Pipeline, data: Table | None = None, **options: Unpack[Options]) -> Spec:
    if unknown := options.keys() - Options.__annotations__.keys():
        raise TypeError(f"there is no option {min(unknown)!r}; a pipeline's params go into `params`")
    collect = options.get("collect", ())
    spec = Spec(
        path=None if isinstance(pipeline, Mapping) else os.path.abspath(pipeline),
        document=json.dumps(_plain(pipeline), allow_nan=False),
        params=as_json(options.get("params", {})),
        collect=[collect] if isinstance(collect, str) else list(collect),
        source=options.get("source", "data"),
        seed=options.get("seed"),
        threads=options.get("threads"),
        save=options.get("save"),
        load=options.get("load"),
        frozen=options.get("frozen", False),
    )
    keys = json.loads(_engine.source_keys(spec))
    # Keys and ids are names, and a long one does not fit in a number.
    names = [keys[key].removeprefix(f"{spec.source}.") for key in ("by", "id") if isinstance(keys.get(key), str)]
    types = dict.fromkeys(names, "symbol") | (keys["types"] if isinstance(keys.get("types"), dict) else {})
    markers = keys.get("missing", [])
    spec = replace(
        spec, types=types, missing=[str(own) for own in (markers if isinstance(markers, list) else [markers])]
    )
    if data is None:
        return spec
    given = _tables.columns(data)
    fields = _tables.fields(given, spec.types, options.get("types", {}))
    for name in (own[0] for own in fields if own[0] not in given):
        raise _engine.PipelineError(f"`types` names `{name}`, which is no column")
    return replace(
        spec, data=[(str(name), kind, _tables.prepared(name, kind, given[name])) for name, kind, _ in fields]
    )
