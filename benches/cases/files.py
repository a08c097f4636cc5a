"""Readers and writers."""

import csv
from pathlib import Path
from typing import Any

import pandas as pd
import scipy.io.arff
from timing import FOLDER

from . import tables
from .case import Case, Table


def read_csv(name: str, rows: int, table: Table, file: str, writing: dict[str, Any], **reading: Any) -> Case:
    return Case(
        f"read {name}",
        rows,
        {"type": "read"},
        file=(file, lambda rows, path: table(rows).to_csv(path, index=False, **writing)),
        peers={"pandas": lambda path: lambda: pd.read_csv(path, **reading)},
    )


def write_arff(rows: int, path: Path) -> None:
    head = "".join(f"@attribute x{column} numeric\n" for column in range(4))
    path.write_text(f"@relation r\n{head}@data\n{tables.numbers(rows).to_csv(index=False, header=False)}")


def write_lines(frame: pd.DataFrame, path: Path) -> None:
    frame.to_json(path, orient="records", lines=True, date_format="iso", date_unit="s")


def write(name: str, rows: int, table: Table, ending: str) -> Case:
    def pandas(frame: pd.DataFrame) -> Any:
        path, level = FOLDER / f"theirs.{ending}", {"method": "gzip", "compresslevel": 1} if "gz" in ending else None
        return lambda: (
            write_lines(frame, path) if ending == "jsonl" else frame.to_csv(path, index=False, compression=level)
        )

    keys = {"type": "write", "input": "data.*", "path": str(FOLDER / f"ours.{ending}")}
    return Case(f"write {name}", rows, keys, table, peers={"pandas": pandas}, peer_share=0.1)


TIMES = {"parse_dates": ["time"]}
GERMAN = {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y %H:%M:%S"}
CASES = [
    read_csv("CSV, 4 numbers", 2_000_000, tables.numbers, "numbers.csv", {}),
    read_csv("CSV, 4 numbers of 17 digits", 1_000_000, tables.long_numbers, "long_numbers.csv", {}),
    read_csv("CSV, 1,000 numbers", 10_000, tables.wide, "wide.csv", {}),
    read_csv("CSV, numbers, a symbol and a time", 2_000_000, tables.readings, "readings.csv", {}, **TIMES),
    read_csv("CSV, all in quotes", 1_000_000, tables.readings, "quoted.csv", {"quoting": csv.QUOTE_ALL}, **TIMES),
    read_csv("CSV, long texts", 500_000, tables.notes, "notes.csv", {}, **TIMES),
    read_csv("CSV, German spelling", 1_000_000, tables.readings, "german.csv", GERMAN, **GERMAN, **TIMES),
    read_csv("CSV, gzip", 1_000_000, tables.readings, "readings.csv.gz", {}, **TIMES),
    Case(
        "read JSON Lines",
        500_000,
        {"type": "read"},
        file=("readings.jsonl", lambda rows, path: write_lines(tables.readings(rows), path)),
        peers={"pandas": lambda path: lambda: pd.read_json(path, lines=True, convert_dates=["time"])},
    ),
    Case(
        "read ARFF",
        1_000_000,
        {"type": "read"},
        file=("numbers.arff", write_arff),
        peers={"SciPy": lambda path: lambda: scipy.io.arff.loadarff(path)},
        peer_share=0.1,
    ),
    Case(
        "characters",
        10_000_000,
        {"type": "characters"},
        file=("text.txt", lambda rows, path: path.write_text(("Write to ann@example.org. " * rows)[:rows])),
        peers={"Python": lambda path: lambda: list(path.read_text())},
    ),
    write("CSV, 4 numbers", 1_000_000, tables.long_numbers, "csv"),
    write("CSV, numbers, a symbol and a time", 1_000_000, tables.readings, "csv"),
    write("CSV, long texts", 500_000, tables.notes, "csv"),
    write("CSV, gzip", 1_000_000, tables.readings, "csv.gz"),
    write("JSON Lines", 1_000_000, tables.readings, "jsonl"),
]
