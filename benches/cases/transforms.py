"""Generators, label generators and transforms."""

import itertools
import re
from typing import Any

import numpy as np
import pandas as pd
from reservoirpy import datasets
from river.drift import PageHinkley

from . import tables
from .case import Case, Peer, Table

ROWS = 2_000_000


def on_frame(work: Any) -> Peer:
    return lambda frame: lambda: work(frame)


def case(name: str, table: Table, keys: dict[str, Any], share: float = 1.0, **peers: Any) -> Case:
    keys = {"type": name.split(",")[0]} | keys
    return Case(name, ROWS, keys, table, peers={name: on_frame(work) for name, work in peers.items()}, peer_share=share)


def keyed(name: str, keys: dict[str, Any], work: Any) -> Case:
    keys = {"type": name, "input": ["data.x0", "data.x1"]} | keys
    peers = {"pandas": on_frame(lambda frame: work(frame.groupby("key")[["x0", "x1"]]))}
    return Case(f"{name}, many keys", ROWS, keys, tables.many_keys, others={"data": {"by": "key"}}, peers=peers)


def friedman(rows: int) -> object:
    x = np.random.default_rng(0).random((10, rows))
    noise = np.random.default_rng(1).normal(size=rows)
    return 10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + 5 * x[4] + noise


def counter(frame: pd.DataFrame) -> object:
    rows = np.arange(len(frame))
    return rows - np.maximum.accumulate(np.where(frame.symbol == "0", rows, -1))


def calendar(frame: pd.DataFrame) -> object:
    time = frame.time.dt
    day = (frame.time - time.normalize()) / pd.Timedelta(days=1)
    angles = 2 * np.pi * np.stack([day, (time.weekday + day) / 7, (time.dayofyear - 1 + day) / 365])
    return np.sin(angles), np.cos(angles)


def scale(columns: Any) -> object:
    return columns.expanding().mean(), columns.expanding().std(ddof=0)


def drift(frame: pd.DataFrame) -> object:
    test = PageHinkley()
    return [test.update(value) for value in frame.x0.tolist()]  # type: ignore[func-returns-value]


def series(kind: str, make: Any) -> Case:
    return Case(
        f"series, {kind}",
        1_000_000,
        {"type": "series", "kind": kind},
        peers={"ReservoirPy": on_frame(make)},
        peer_share=0.01,
    )


SYMBOL, ALL = {"input": "data.symbol"}, {"input": "data.*"}
CASES = [
    Case("friedman", ROWS, {"type": "friedman"}, peers={"NumPy": on_frame(friedman)}),
    Case(
        "random_symbols",
        ROWS,
        {"type": "random_symbols", "alphabet": 4},
        peers={"NumPy": on_frame(lambda rows: np.random.default_rng(0).choice(list("0123"), rows))},
    ),
    series("mackey_glass", datasets.mackey_glass),
    series("lorenz", lambda rows: datasets.lorenz(rows, h=0.02)),
    series("narma", lambda rows: datasets.narma(rows, order=10)),
    case("counter", tables.symbols, SYMBOL, NumPy=counter),
    case(
        "last_index_of",
        tables.symbols,
        SYMBOL,
        pandas=lambda frame: frame.index.to_series().groupby(frame.symbol).diff(),
    ),
    case(
        "email_filter",
        tables.symbols,
        SYMBOL,
        re=lambda frame: re.findall(r"\w+(?:\.\w+)*@\w+(?:\.\w+)+", "".join(frame.symbol.tolist())),
    ),
    case(
        "expr, arithmetic",
        tables.numbers,
        {"formula": "if(data.x0 > 0, data.x1 * data.x2 + 1, abs(data.x3) / 2)"},
        NumPy=lambda frame: np.where(frame.x0 > 0, frame.x1 * frame.x2 + 1, np.abs(frame.x3) / 2),
    ),
    case(
        "expr, a window",
        tables.numbers,
        {"formula": "mean(data.x0[-23..0])"},
        pandas=lambda frame: frame.x0.rolling(24).mean(),
    ),
    case(
        "expr, its own last value",
        tables.numbers,
        {"formula": "max(0, previous + data.x0)"},
        Python=lambda frame: list(itertools.accumulate(frame.x0.tolist(), lambda last, x: max(0, last + x))),
    ),
    case("filter", tables.readings, ALL | {"formula": "data.x0 > 0"}, pandas=lambda frame: frame[frame.x0 > 0]),
    case(
        "map_symbols",
        tables.symbols,
        SYMBOL | {"map": {"x": "[a-z0-9]"}},
        pandas=lambda frame: frame.symbol.map({symbol: "x" for symbol in "0abcd"} | {"@": "@", ".": "."}),
    ),
    case("scale", tables.numbers, ALL, pandas=scale),
    keyed("scale", {}, scale),
    case("lag", tables.numbers, ALL | {"steps": [1, 24]}, pandas=lambda frame: (frame.shift(1), frame.shift(24))),
    keyed("lag", {}, lambda columns: columns.shift(1)),
    case("recent", tables.numbers, {"input": "data.x0", "seasons": [24]}),
    case("calendar", tables.readings, {"input": "data.time"}, pandas=calendar),
    case(
        "fill_gaps",
        tables.gappy,
        ALL | {"time": "data.time", "step": "1s"},
        pandas=lambda frame: frame.set_index("time").asfreq("s"),
    ),
    case("shuffle", tables.readings, ALL, pandas=lambda frame: frame.sample(frac=1)),
    case("drift", tables.numbers, {"input": "data.x0"}, 0.1, River=drift),
]
