"""Measures the accuracies in docs/deeptesn.md and real-data.md, and prints them as Markdown tables.

Run `cargo build --release` first, or name another binary in RESFLOW. RESFLOW_DATA names the folder of the data sets.
Arguments pick the tables whose names contain them. A figure after ± is a standard error.
"""

import itertools
import json
import math
import os
import statistics
import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
RESFLOW = os.environ.get("RESFLOW", ROOT / "target/release/resflow")
DATA = os.environ.get("RESFLOW_DATA")
ONE_LAYER = ("units=3000", "layers=1", "spectral_radius=1.27", "input_scaling=4.32", "lambda=0.01")
# A table's rows, with the header first.
Table = Iterator[list[str]]


def scores(pipeline: str, data: str, seed: int, *settings: str) -> dict[str, Any]:
    flags = [f"--seed={seed}", "--threads=1", "--quiet", "--summary=-"]
    flags += [f"--set={item}" for item in (f"data={DATA}/{data}", *settings)]
    by_node: dict[str, Any] = json.loads(subprocess.check_output([RESFLOW, "run", ROOT / pipeline, *flags]))["scores"]
    return by_node


def over_seeds(values: Iterable[float], digits: int = 4) -> str:
    """The mean, with the error that comes from the seeds alone."""
    each = list(values)
    return f"{statistics.fmean(each):.{digits}f} ± {statistics.stdev(each) / math.sqrt(len(each)):.{digits}f}"


def over_rows(accuracy: float, rows: int, digits: int = 4) -> str:
    """An accuracy, with the binomial error that comes from having only so many rows."""
    return f"{accuracy:.{digits}f} ± {math.sqrt(accuracy * (1 - accuracy) / rows):.{digits}f}"


def paper() -> Table:
    yield ["Data", "`--set`", "Measure", "Seeds", "resflow"]
    for data, settings, measure, seeds in (
        ("inex2006", (), "accuracy", 10),
        ("inex2006", ONE_LAYER, "accuracy", 3),
        ("cystic", (), "auc", 50),
        ("leukemia", (), "auc", 50),
    ):
        runs = (scores(f"pipelines/{data}.toml", data, seed, *settings)["readout"] for seed in range(1, seeds + 1))
        yield [data, " ".join(settings), measure, f"1 to {seeds}", over_seeds(run[measure] for run in runs)]


def ensemble() -> Table:
    yield ["Rows", "`ordered`", "`pooling`", "Accuracy"]
    tried = []
    for ordered, pooling in itertools.product(("false", "true"), ("sum", "mean", "root")):
        keys = (f"guess.ordered={ordered}", f"guess.pooling={pooling}")
        runs = (scores("benches/trees/inex-validation.toml", "inex2006", seed, *keys)["guess"] for seed in (1, 2))
        accuracy = statistics.fmean(run["accuracy"] for run in runs)
        tried.append((accuracy, ordered, pooling, keys))
        yield ["validation, seeds 1 and 2", ordered, pooling, f"{accuracy:.4f}"]
    _, ordered, pooling, keys = max(tried)
    test = scores("benches/trees/inex-ensemble.toml", "inex2006", 1, *keys)["guess"]
    yield ["test, 10 copies", ordered, pooling, over_rows(test["accuracy"], test["count"])]


def untuned() -> Table:
    yield ["Data", "Rows scored", "Majority class", "Label counts", "`tree_classifier`"]
    for data, seeds in (("xml-plos", 5), ("glycans-sweetnet", 1), ("sst", 1)):
        runs = [scores(f"benches/trees/{data}.toml", data, seed) for seed in range(1, seeds + 1)]
        rows = runs[0]["guess"]["count"]
        columns = (
            [run["guess"]["baselines"]["majority"]["accuracy"] for run in runs],
            [run["by_counts"]["accuracy"] for run in runs],
            [run["guess"]["accuracy"] for run in runs],
        )
        yield [data, f"{rows:,}", *(over_rows(statistics.fmean(column), rows, 3) for column in columns)]


TABLES = (paper, ensemble, untuned)


def main() -> None:
    if DATA is None:
        sys.exit("set RESFLOW_DATA to the folder of the data sets")
    for table in TABLES:
        if any(word in table.__name__ for word in sys.argv[1:] or [""]):
            rows = table()
            header = next(rows)
            print(f"\n{table.__name__}\n\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
            for row in rows:
                print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
