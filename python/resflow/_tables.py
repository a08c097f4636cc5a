"""From arrays, frames and lists to the columns that the engine takes."""

import datetime
import numbers
import re
from collections.abc import Hashable, Mapping
from typing import Any, TypeAlias
from xml.etree import ElementTree

import numpy as np

from ._engine import PipelineError

#: A pandas frame, a mapping of names to columns, or one array, which becomes the column `x`.
Table: TypeAlias = Any
#: A column's name, type and width.
Field: TypeAlias = tuple[Hashable, str, int]
Labels: TypeAlias = dict[str, dict[str, Any]]


def columns(table: Table) -> dict[Hashable, Any]:
    if isinstance(table, Mapping):
        return dict(table)
    if hasattr(table, "columns") and hasattr(table, "index"):
        if not table.columns.is_unique:
            raise PipelineError(f"two columns are named `{table.columns[table.columns.duplicated()][0]}`")
        # An index with a name is a column that has been set aside.
        levels = {name: table.index.get_level_values(name) for name in table.index.names if name is not None}
        return levels | dict(table.items())
    if isinstance(table, np.ndarray):
        return {name: table[name] for name in table.dtype.names} if table.dtype.names else {"x": table}
    if hasattr(table, "to_frame"):
        return columns(table.to_frame("x" if table.name is None else table.name))
    raise TypeError(f"the data must be a frame, an array or a dict of columns, not {type(table).__name__}")


def head(values: Any, rows: int) -> Any:
    if hasattr(values, "iloc"):
        return values.iloc[:rows]
    return values[:rows] if hasattr(values, "__getitem__") else list(values)[:rows]


def labels(given: Mapping[Hashable, Any], originals: Mapping[str, str]) -> Labels:
    """For each column whose original holds booleans or categories that are no texts, its values by their symbols."""
    columns, found = {str(name): values for name, values in given.items()}, {}
    for name, original in originals.items():
        values = columns.get(original, [])
        first = next((value for value in _objects(head(values, 100)) if value is not None), None)
        categories = getattr(getattr(values, "dtype", None), "categories", [])
        own = [False, True] if isinstance(first, bool | np.bool_) else list(categories)
        if own and not isinstance(own[0], str):
            found[name] = {str(value): value for value in own}
    return found


def as_given(columns: dict[str, Any], labels: Labels) -> dict[str, Any]:
    """Turns symbols back into the values that they stand for."""
    for name, own in labels.items():
        if name in columns and columns[name].dtype == object:
            columns[name] = np.array([own.get(symbol, symbol) for symbol in columns[name]], object)
    return columns


def _objects(values: Any) -> list[Any]:
    """With None for each kind of missing value."""
    if hasattr(values, "isna"):
        return list(values.to_numpy(dtype=object, na_value=None).tolist())
    items = values.tolist() if isinstance(values, np.ndarray) else list(values)
    if set(map(type, items)) <= {str, int, bool, tuple, type(None)}:
        return list(items)
    # pandas' own markers are told by name, so that it need not be installed.
    return [None if type(item).__name__ in ("NAType", "NaTType") or _is_nan(item) else item for item in items]


def _as_text(tree: Any) -> Any:
    return ElementTree.tostring(tree, "unicode") if isinstance(tree, ElementTree.Element) else tree


def _as_time(value: Any) -> Any:
    if isinstance(value, numbers.Number):
        raise TypeError("a number has no unit; convert it, as with pandas.to_datetime")
    time = datetime.datetime.fromisoformat(value) if isinstance(value, str) else value
    return time.astimezone(datetime.UTC).replace(tzinfo=None) if getattr(time, "tzinfo", None) else time


def _kind(values: Any) -> tuple[str, int]:
    """A column's type and width."""
    dtype = getattr(values, "dtype", np.dtype(object))
    if getattr(values, "ndim", 1) == 2 and dtype.kind in "biuf":
        return "vector", values.shape[1]
    if dtype.kind in "iufmM":
        return "time" if dtype.kind == "M" else "number", 1
    if dtype.name == "category":
        return "symbol", 1
    starts = (_objects(head(values, rows)) for rows in (100, len(values)))
    present = (value for start in starts for value in start if value is not None)
    match first := next(present, 0):
        case bool() | np.bool_():
            return "symbol", 1
        case numbers.Number():
            return "number", 1
        case datetime.date() | np.datetime64():
            return "time", 1
        case str() if re.fullmatch(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d[\d:.+Z-]*)?", first):
            return "time", 1
        case np.ndarray() | list() if all(isinstance(item, numbers.Number) for item in first):
            return "vector", len(first)
        case tuple() | dict() | list() | ElementTree.Element():
            return "tree", 1
    return "symbol", 1


def _is_nan(value: object) -> bool:
    return isinstance(value, float) and value != value


def fields(given: Mapping[Hashable, Any], known: Mapping[Any, str], declared: Mapping[Any, str]) -> list[Field]:
    """The types that are `known` hold for the columns that are there. Those that are `declared` also add columns."""
    found = {name: _kind(values) for name, values in given.items()}
    for name, kind in ({name: known[name] for name in found if name in known} | dict(declared)).items():
        found[name] = kind, found[name][1] if kind == "vector" and name in found else 1
    return [(name, kind, width) for name, (kind, width) in found.items()]


def prepared(name: Hashable, kind: str, values: Any) -> object:
    """The values in the form that the engine reads for their type. An array that has it already is not copied."""
    try:
        if kind in ("number", "vector") and np.ma.isMaskedArray(values):
            values = np.ma.filled(values.astype(float), np.nan)
        if kind == "number":
            if getattr(values, "dtype", np.dtype(object)).kind == "m":
                values = np.asarray(values) / np.timedelta64(1, "s")
            elif hasattr(values, "isna"):
                values = values.to_numpy(dtype=float, na_value=np.nan)
            array, dimensions = (
                np.require(values if hasattr(values, "dtype") else _objects(values), np.float64, ["A", "E"]),
                1,
            )
        elif kind == "vector":
            rows = values if isinstance(values, np.ndarray) and values.ndim == 2 else _objects(values)
            array, dimensions = np.require(rows, np.float32, ["A", "C", "E"]), 2
        elif kind == "time":
            is_typed = getattr(values, "dtype", np.dtype(object)).kind == "M"
            times = values if is_typed else [_as_time(time) for time in _objects(values)]
            array, dimensions = np.asarray(times, "datetime64[us]").view(np.int64), 1
        elif kind != "tree" and getattr(getattr(values, "dtype", None), "kind", None) == "O":
            return np.asarray(values, object).tolist()  # the engine knows the missing values among these
        else:
            return [_as_text(value) for value in _objects(values)] if kind == "tree" else _objects(values)
    except (TypeError, ValueError) as error:
        raise PipelineError(f"the column `{name}` does not hold a {kind} in each row: {error}") from None
    if array.ndim != dimensions:
        raise PipelineError(f"the column `{name}` has the shape {array.shape}, which is not a {kind} in each row")
    return array
