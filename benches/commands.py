"""Whole commands, from the start of the process to its end."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from timing import FOLDER, RESFLOW, ROOT, Job, seconds

# The least that a user of River runs to learn from a file.
RIVER = """
import sys
from river import linear_model, stream
model = linear_model.LinearRegression()
for x, y in stream.iter_csv(sys.argv[1], target="load", drop=["time"], converters={"load": float, "heat": float}):
    model.predict_one(x), model.learn_one(x, y)
"""


def series(rows: int, gaps: bool = False) -> Path:
    hours, draw = np.arange(rows), np.random.default_rng(0)
    load = np.sin(hours * 2 * np.pi / 24) + draw.normal(size=rows).cumsum() / 10
    frame = pd.DataFrame({"time": pd.date_range("2020-01-01", periods=rows, freq="h"), "heat": draw.random(rows)})
    frame.assign(load=load)[draw.random(rows) >= (0.01 if gaps else 0)].to_csv(FOLDER / "series.csv", index=False)
    return FOLDER / "series.csv"


def milliseconds(*command: object) -> float:
    return 1e3 * seconds(lambda: subprocess.run([*map(str, command)], check=True, capture_output=True, cwd=FOLDER))


def start_up(words: str) -> Job:
    def job() -> tuple[float, float, str]:
        data, forecast = series(100), [str(RESFLOW), "forecast", "series.csv", "--target=load"]
        (FOLDER / "forecast.toml").write_bytes(
            subprocess.check_output([*forecast, "-q", "--print-pipeline"], cwd=FOLDER)
        )
        milliseconds(*forecast, "--save=forecast.model")
        milliseconds(RESFLOW, "test", "forecast.toml", "--accept")
        ours = milliseconds(RESFLOW, *words.split())
        return ours, milliseconds(sys.executable, "-c", RIVER, data), "ms; the peer is a linear model of River"

    return job


def from_python() -> tuple[float, float, str]:
    data, script = (
        series(100),
        f"import resflow; resflow.run({str(ROOT / 'pipelines/friedman.toml')!r}, params={{'rows': 100}})",
    )
    return milliseconds(sys.executable, "-c", script), milliseconds(sys.executable, "-c", RIVER, data), "ms"


def gaps() -> tuple[float, float, str]:
    rows, flags = 5000, ["--target=load", "--horizon=1..24", "--threads=1"]
    ours, theirs = (milliseconds(RESFLOW, "forecast", series(rows, gaps), *flags) / rows for gaps in (True, False))
    return 1e3 * ours, 1e3 * theirs, "µs a row; the peer is the series without gaps"


COMMANDS = (
    "forecast series.csv --target=load",
    "run forecast.toml",
    "run forecast.toml --report=forecast.html",
    "check forecast.toml",
    "graph forecast.toml",
    "test forecast.toml",
    "inspect forecast.model",
    "new",
    "operators",
    "schema",
)
JOBS: dict[str, Job] = {f"100 rows: {words}": start_up(words) for words in COMMANDS} | {
    "100 rows: from Python": from_python,
    "forecast of 24 horizons, with gaps": gaps,
}
