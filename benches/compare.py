"""Times the resflow command beside its peers, on one core, and prints a Markdown table.

Run `benches/peers/setup` and `cargo build --release` first, and then this file with the Python that `setup` names.
Arguments pick the jobs whose names contain them. Each figure is the median of alternating runs.
"""

import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
import scipy.sparse

ROOT = Path(__file__).resolve().parent.parent
RUNS = 5
SCRATCH = tempfile.TemporaryDirectory()
FOLDER = Path(SCRATCH.name)
# A run of ours and of the peer gives their times, and a remark.
Job = Callable[[], tuple[float, float, str]]


def peer(job: str, **options: int) -> dict[str, float]:
    flags = [f"--{name}={value}" for name, value in options.items()]
    figures: dict[str, float] = json.loads(
        subprocess.check_output([sys.executable, ROOT / "benches/peers/peers.py", job, *flags])
    )
    return figures


def resflow(pipeline: str, *settings: str) -> dict[str, Any]:
    command = [ROOT / "target/release/resflow", "run", ROOT / pipeline, "--threads=1", "--quiet", "--summary=-"]
    summary: dict[str, Any] = json.loads(subprocess.check_output([*command, *(f"--set={item}" for item in settings)]))
    summary["us"] = summary["seconds"] / summary["rows"] * 1e6
    return summary


def reservoir(units: int, rows: int) -> Job:
    def job() -> tuple[float, float, str]:
        ours = resflow("benches/reservoir.toml", f"units={units}", f"rows={10 * rows}")
        return ours["us"], peer("reservoir", size=units, rows=rows)["reservoirpy_us"], "µs a row"

    return job


def weights(units: int) -> Job:
    def job() -> tuple[float, float, str]:
        ours = resflow("benches/reservoir.toml", f"units={units}", "rows=1")
        return ours["setup_seconds"] * 1e3, peer("weights", size=units)["reservoirpy_s"] * 1e3, "ms"

    return job


def imported(units: int, rows: int) -> Job:
    def job() -> tuple[float, float, str]:
        from reservoirpy.nodes import Reservoir

        layer = Reservoir(units, sr=0.9, rc_connectivity=0.1, input_connectivity=1.0, seed=0)
        inputs = np.random.default_rng(0).random((200, 4))
        states = layer.run(inputs)
        for name, matrix in (("W", layer.W), ("Win", layer.Win)):
            scipy.io.mmwrite(FOLDER / f"{name}.mtx", scipy.sparse.coo_matrix(matrix, dtype=float))
        np.savetxt(FOLDER / "inputs.csv", inputs, delimiter=",")
        files = [f"weights={FOLDER}", f"data={FOLDER / 'inputs.csv'}", f"out={FOLDER / 'states.csv'}"]
        resflow("benches/imported.toml", f"units={units}", *files)
        worst = np.abs(np.loadtxt(FOLDER / "states.csv", delimiter=",", skiprows=1) - states).max()
        ours = resflow("benches/reservoir.toml", f"units={units}", f"rows={rows}", f"state.import={FOLDER}")
        theirs = peer("reservoir", size=units, rows=rows)["reservoirpy_us"]
        return ours["us"], theirs, f"µs a row; states differ by at most {worst:.1e}"

    return job


def friedman() -> tuple[float, float, str]:
    ours, theirs = resflow("pipelines/friedman.toml"), peer("friedman")
    fastest, best = (min(theirs[f"{name}_{what}"] for name in ("moa", "river", "samlb")) for what in ("us", "mae"))
    return ours["us"], fastest, f"µs a row; MAE {ours['scores']['guess']['mae']:.3f} against {best:.3f}"


def esht(groups: str) -> Job:
    def job() -> tuple[float, float, str]:
        ours, theirs = resflow("pipelines/last-index-of.toml", "rows=2000", f"guess.groups={groups}"), peer("esht")
        remark = f"µs a row; MAE {ours['scores']['guess']['mae']:.2f} against {theirs['mae']:.2f}"
        return ours["us"], theirs["reservoirpy_moa_us"], remark

    return job


JOBS: dict[str, Job] = {
    "reservoir, 100 units": reservoir(100, 50_000),
    "reservoir, 1,000 units": reservoir(1000, 10_000),
    "reservoir, 4,000 units": reservoir(4000, 1000),
    "drawing weights, 100 units": weights(100),
    "drawing weights, 1,000 units": weights(1000),
    "drawing weights, 4,000 units": weights(4000),
    "imported matrix, 100 units": imported(100, 50_000),
    "imported matrix, 1,000 units": imported(1000, 10_000),
    "fimtdd on Friedman": friedman,
    "esht on lastIndexOf": esht("false"),
    "esht on lastIndexOf, with groups": esht("true"),
}


def main() -> None:
    print("| Job | resflow | Fastest peer | Ratio | Unit |\n|---|---|---|---|---|")
    for name, job in JOBS.items():
        if any(word in name for word in sys.argv[1:] or [""]):
            runs = [job() for _ in range(RUNS)]
            ours, theirs = statistics.median(run[0] for run in runs), statistics.median(run[1] for run in runs)
            print(f"| {name} | {ours:.3g} | {theirs:.5g} | {theirs / ours:.1f} | {runs[-1][2]} |", flush=True)


if __name__ == "__main__":
    main()
