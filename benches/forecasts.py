"""Measures the accuracies in docs/real-data.md, and prints them as Markdown tables.

Run `cargo build --release` first, or name another binary in RESFLOW. RESFLOW_DATA names the folder of the data sets.
Arguments pick the tables whose names contain them. Each figure is the median of seeds 1 to 5, unless it says otherwise.
"""

import csv
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
RESFLOW = os.environ.get("RESFLOW", ROOT / "target/release/resflow")
DATA = os.environ.get("RESFLOW_DATA")
SEEDS = range(1, 6)
SCRATCH = tempfile.TemporaryDirectory()
FOLDER = Path(SCRATCH.name)
# Each series' file, its target, and what means a missing value in it.
SERIES = {
    "Laser": ("santafe-laser/santafe_laser.txt", "column1"),
    "Taxi": ("nab/nyc_taxi.csv", "value"),
    "Bike sharing": ("bike-sharing", "cnt"),
    "ETTh1": ("ett", "OT"),
    "Sunspots": ("sunspots", "column4", "-1"),
    "Air quality": ("air-quality", "CO(GT)", "-200"),
    "EC2": ("nab/ec2_request_latency_system_failure.csv", "value"),
}
# For each kind of series: how its level moves in a row, and the noise on top of the level.
Draw = Callable[[random.Random], float]
GENERATED: dict[str, tuple[Draw, Draw]] = {
    "Random walk": (lambda draw: draw.gauss(), lambda _: 0),
    "Noise with spikes": (lambda _: 0, lambda draw: draw.gauss() + 50 * (draw.random() < 0.01)),
    "Level shifts with noise": (lambda draw: 20 * draw.gauss() * (draw.random() < 0.005), lambda draw: draw.gauss()),
    "Level shifts without noise": (lambda draw: 20 * draw.gauss() * (draw.random() < 0.005), lambda _: 0),
    "Trend": (lambda _: 0.5, lambda draw: draw.gauss()),
}
# A table's rows, with the header first.
Table = Iterator[list[str]]


def resflow(seed: int, *arguments: str) -> str:
    return subprocess.check_output([RESFLOW, *arguments, f"--seed={seed}", "--threads=1", "--quiet"], text=True)


def score(seed: int, *arguments: str) -> dict[str, Any]:
    """That of the only scored node."""
    by_node: dict[str, dict[str, Any]] = json.loads(resflow(seed, *arguments, "--summary=-"))["scores"]
    (only,) = by_node.values()
    return only


def forecast(name: str) -> list[str]:
    path, target, *missing = SERIES[name]
    return ["forecast", f"{DATA}/{path}", f"--target={target}", *(f"--missing={cell}" for cell in missing)]


def median(values: Iterable[float], style: str = ".3f") -> str:
    return format(statistics.median(values), style)


def relative_mae(run: dict[str, Any]) -> float:
    return float(run["mae"] / run["baselines"]["last"]["mae"])


def one_step() -> Table:
    yield ["Series", "Rows scored", "Relative MAE", "Coverage", "Last's", "Interval score", "Last's"]
    for name in SERIES:
        runs = [score(seed, *forecast(name)) for seed in SEEDS]
        rivals = (runs, [run["baselines"]["last"] for run in runs])
        coverages = (median(run["coverage"] for run in own) for own in rivals)
        interval_scores = (median((run["interval_score"] for run in own), ",.4g") for own in rivals)
        yield [name, f"{runs[0]['count']:,}", median(map(relative_mae, runs)), *coverages, *interval_scores]


def day_ahead() -> Table:
    yield ["Series", "Horizon", "Rows scored", "MAE", "The same time last week"]
    for name, day in (("Taxi", 48), ("Bike sharing", 24)):
        runs = []
        for seed in SEEDS:
            # The output has a row for each step of time, gaps included.
            text = resflow(seed, *forecast(name), f"--horizon={day}", "--output=-")
            rows = list(csv.DictReader(text.splitlines()))
            values, guesses = ([row[column] for row in rows] for column in (SERIES[name][1], "prediction"))
            steps = zip(values[7 * day :], guesses[6 * day :], values, strict=False)
            whole = [[float(cell) for cell in step] for step in steps if all(step)]
            runs.append([statistics.fmean(abs(step[0] - step[rival]) for step in whole) for rival in (1, 2)])
        yield [name, str(day), f"{len(whole):,}", *(median(cells, ",.1f") for cells in zip(*runs, strict=True))]


def generate(move: Draw, noise: Draw, seed: int) -> Path:
    draw, level, lines = random.Random(seed), 0.0, ["y"]
    for _ in range(5000):
        level += move(draw)
        lines.append(f"{level + noise(draw):.6f}")
    path = FOLDER / "series.csv"
    path.write_text("\n".join(lines) + "\n")
    return path


def generated() -> Table:
    yield ["Series", "Relative MAE", "On the worst seed"]
    for name, parts in GENERATED.items():
        ratios = [relative_mae(score(seed, "forecast", str(generate(*parts, seed)), "--target=y")) for seed in SEEDS]
        yield [name, median(ratios), f"{max(ratios):.3f}"]


def electricity() -> Table:
    yield ["Accuracy", "Lowest", "Highest", "Last label"]
    pipeline = str(ROOT / "pipelines/electricity-forecaster.toml")
    runs = [score(seed, "run", pipeline, f"--set=data={DATA}/electricity") for seed in SEEDS]
    accuracies = [run["accuracy"] for run in runs]
    last = median(run["baselines"]["last"]["accuracy"] for run in runs)
    yield [median(accuracies), f"{min(accuracies):.3f}", f"{max(accuracies):.3f}", last]


TABLES = (one_step, day_ahead, generated, electricity)


def main() -> None:
    for table in TABLES:
        if any(word in table.__name__ for word in sys.argv[1:] or [""]):
            if DATA is None and table is not generated:
                print(f"\n{table.__name__} needs RESFLOW_DATA")
                continue
            rows = table()
            header = next(rows)
            print(f"\n{table.__name__}\n\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
            for row in rows:
                print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
