"""The jobs of compare.py that go through Python, a sweep or Kafka."""

import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from timing import RESFLOW, ROOT, Job, peer, resflow, seconds


def friedman(rows: int) -> tuple[Any, Any]:
    x = np.random.default_rng(0).random((rows, 10))
    y = 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + 10 * x[:, 3] + 5 * x[:, 4]
    return x, y + np.random.default_rng(1).normal(size=rows)


def without_source(summary: dict[str, Any]) -> float:
    return float(summary["seconds"] - summary["latency"]["data"]["busy_seconds"]) / int(summary["rows"]) * 1e6


def tree_on_arrays() -> tuple[float, float, str]:
    import resflow as package

    x, y = friedman(rows := 1_000_000)
    data = {f"x{place + 1}": column for place, column in enumerate(np.ascontiguousarray(x.T))} | {"y": y}
    ours = seconds(lambda: package.run(ROOT / "pipelines/friedman.toml", data, threads=1)) / rows * 1e6
    return ours, without_source(resflow("pipelines/friedman.toml", f"rows={rows}")), "µs a row; the peer is the command"


def reservoir_on_arrays() -> tuple[float, float, str]:
    import resflow as package

    x, own = np.random.default_rng(0).random((rows := 400_000, 4), np.float32), {"state.input": "data"}
    ours = seconds(lambda: package.run(ROOT / "benches/reservoir.toml", x, params=own, threads=1)) / rows * 1e6
    theirs = resflow("benches/reservoir.toml", f"rows={rows}")
    return ours, without_source(theirs) + theirs["setup_seconds"] / rows * 1e6, "µs a row; the peer is the command"


def tree_by_rows() -> tuple[float, float, str]:
    from resflow.river import FIMTDDRegressor
    from river.tree import HoeffdingTreeRegressor

    x, y = friedman(100_000)
    rows = [(dict(enumerate(row)), label) for row, label in zip(x.tolist(), y.tolist(), strict=True)]

    def micros(model: Any) -> float:
        return (
            seconds(lambda: [(model.predict_one(row), model.learn_one(row, label)) for row, label in rows])
            / len(rows)
            * 1e6
        )

    return micros(FIMTDDRegressor()), micros(HoeffdingTreeRegressor()), "µs a row"


def reservoir_by_rows(units: int) -> Job:
    def job() -> tuple[float, float, str]:
        import reservoirpy.nodes
        from resflow.sklearn import Reservoir

        rows = list(np.random.default_rng(0).random((20_000, 4)))

        def micros(layer: Any) -> float:
            layer.step(rows[0])
            return seconds(lambda: sum(layer.step(row) is None for row in rows)) / len(rows) * 1e6

        theirs = reservoirpy.nodes.Reservoir(units, sr=0.9, rc_connectivity=0.1, input_connectivity=1.0, seed=0)
        return micros(Reservoir(units)), micros(theirs), "µs a row"

    return job


def grid() -> tuple[float, float, str]:
    file, steps = ROOT / "pipelines/counter.toml", [step / 10 for step in range(1, 11)]
    singles = [
        [RESFLOW, "run", file, "-q", "--threads=1", f"--set=guess.leak={a}", f"--set=guess.density={b}"]
        for a in steps
        for b in steps
    ]
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(os.cpu_count()) as cores:
        flags = [f"--vary=guess.leak={steps}", f"--vary=guess.density={steps}", "--seeds=1", "--validation=false"]
        ours = seconds(lambda: subprocess.check_call([RESFLOW, "sweep", file, "-q", f"--out={folder}", *flags]))
        return (
            ours,
            seconds(lambda: list(cores.map(subprocess.check_call, singles))),
            "s; the peer is its single runs on all cores",
        )


def kafka() -> tuple[float, float, str]:
    """Both read a backlog of 1,000 devices and send a forecast for each row. Only ours includes joining the group."""
    with tempfile.TemporaryDirectory() as folder:

        def broker(*arguments: str) -> None:
            own = {"KAFKA_PORT": "19192", "KAFKA_DIR": f"{folder}/broker"}
            subprocess.run([ROOT / "scripts/kafka", *arguments], env=os.environ | own, check=True, stdout=sys.stderr)

        broker("start")
        try:
            for topic in ("readings", "forecasts"):
                broker("topic", topic, "4")
            resflow("pipelines/devices-send.toml", "brokers=127.0.0.1:19192", "rows=3000000")
            flags = ["-q", "--threads=1", "--summary=-", f"--checkpoint={Path(folder) / 'state'}"]
            summary = json.loads(subprocess.check_output([RESFLOW, "run", ROOT / "benches/kafka.toml", *flags]))
            return summary["seconds"] / summary["rows"] * 1e6, peer("kafka")["reservoirpy_us"], "µs a row"
        finally:
            broker("stop")


JOBS: dict[str, Job] = {
    "Python, fimtdd on arrays": tree_on_arrays,
    "Python, reservoir on arrays": reservoir_on_arrays,
    "Python, fimtdd row by row": tree_by_rows,
    "Python, reservoir step, 100 units": reservoir_by_rows(100),
    "Python, reservoir step, 1,000 units": reservoir_by_rows(1000),
    "sweep of 10 × 10 settings": grid,
    "Kafka worker": kafka,
}
