"""The main jobs, each beside its peer."""

import json
import os
import subprocess
import tempfile
import time

import numpy as np
import scipy.io
import scipy.sparse
from timing import FOLDER, Job, command, peer, resflow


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


def inex() -> tuple[float, float, str]:
    ours, theirs = resflow("pipelines/inex2006.toml", f"data={os.environ['RESFLOW_DATA']}/inex2006"), peer("inex")
    return ours["whole"], theirs["numpy_s"], "s for the whole job"


def encoder() -> tuple[float, float, str]:
    # A tree has 20 nodes, which pass 9 matrices between layers. Only inner nodes pass the 10 recursive ones.
    ours = resflow("benches/encoder.toml")
    inner = 19 / ours["facts"]["state"]["mean_inner_degree"]
    flops = 2 * ((20 * 9 + inner * 10) * 300**2 + 6000 * 3000)
    return ours["us"], flops / peer("gemm")["float32_gflops"] / 1e3, "µs a tree; the peer is BLAS on as many flops"


def encoder_threads() -> tuple[float, float, str]:
    two, one = (resflow("benches/encoder.toml", threads=threads)["us"] for threads in (2, 1))
    return two, one, "µs a tree; the peer is one thread"


def ridge() -> tuple[float, float, str]:
    # The sums of products of 1,000 states take 1,000² operations a row.
    least = 1000**2 / peer("gemm")["float64_gflops"] / 1e3
    ours = resflow("benches/ridge.toml")["whole"] / 50_000 * 1e6
    return ours, peer("ridge")["reservoirpy_us"], f"µs a row; BLAS would take {least:.1f} for the products alone"


def rls(features: int, rows: int) -> Job:
    def job() -> tuple[float, float, str]:
        ours = resflow("benches/rls.toml", f"features={features}", f"rows={10 * rows}")["us"]
        theirs = peer("rls", size=features, rows=rows)
        return (
            ours,
            theirs["blas_us"],
            f"µs a row; ReservoirPy takes {theirs['reservoirpy_us'] / ours:.0f} times as long",
        )

    return job


def live(piped: bool) -> Job:
    def job() -> tuple[float, float, str]:
        flags = command("benches/live.toml", () if piped else (f"out.path={FOLDER / 'live.csv'}",))
        flags.append(f"--summary={FOLDER / 'live.json'}")
        with subprocess.Popen(flags, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1) as process:
            assert process.stdin and process.stdout
            process.stdin.write("x,y\n")
            for row, (x, y) in enumerate(np.random.default_rng(0).random((5000, 2))):
                process.stdin.write(f"{x},{y}\n")
                for _ in range((1 if row else 2) if piped else 0):
                    process.stdout.readline()
                time.sleep(0 if piped else 0.0003 if row else 0.3)
        ours = json.loads((FOLDER / "live.json").read_text())["latency"]["source_to_sink"]["p99_us"]
        theirs = peer("reservoir", size=300, rows=5000)["reservoirpy_us"] + peer("rls", size=300)["reservoirpy_us"]
        return ours, theirs, "µs; our 99th percentile against ReservoirPy's mean"

    return job


def keys(turn: str) -> Job:
    def job() -> tuple[float, float, str]:
        many, one = (resflow("benches/keys.toml", f"keys={count}", f"turn={turn}")["us"] for count in (50_000, 1))
        return many, one, "µs a row; the peer is one key"

    return job


def electricity() -> tuple[float, float, str]:
    ours = resflow("pipelines/electricity-forecaster.toml", f"data={os.environ['RESFLOW_DATA']}/electricity")
    theirs = peer("forest")
    return (
        ours["whole"],
        theirs["moa_s"],
        f"s; accuracy {ours['scores']['guess']['accuracy']:.3f} against {theirs['accuracy']:.3f}",
    )


def checkpoints() -> tuple[float, float, str]:
    def seconds(*flags: str) -> float:
        start = time.perf_counter()
        subprocess.check_call(command("benches/keys.toml", ("data.rows=60000000", "keys=10000"), *flags))
        return time.perf_counter() - start

    with tempfile.TemporaryDirectory() as folder:
        return seconds(f"--checkpoint={folder}"), seconds(), "s for 10,000 keys; the peer takes no checkpoints"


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
    "INEX 2006": inex,
    "tree encoder": encoder,
    "tree encoder, two threads": encoder_threads,
    "reservoir into ridge": ridge,
    "rls, 300 features": rls(300, 3000),
    "rls, 1,000 features": rls(1000, 500),
    "one row at a time, to a file": live(piped=False),
    "one row at a time, through pipes": live(piped=True),
    "50,000 keys in turn": keys("row()"),
    "50,000 keys in random order": keys("1e9 * data.x5"),
    "forecaster on Electricity": electricity,
    "checkpoints": checkpoints,
}
