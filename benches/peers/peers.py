"""Times what users would pick instead of resflow, on one core. Each job prints one JSON object.

Timings leave out start-up, imports and weight initialisation unless the job says otherwise. They vary by a third
from run to run, so take medians of alternating runs. State beside any ratio what differs: ReservoirPy multiplies a
general matrix, River and samlb are called through Python dictionaries, MOA's tree diverges on reservoir states and
slows as rows are added, and the NumPy DeepTESN does not share equal subtrees.
"""

import os

# These two variables pin OpenBLAS to an old, slow kernel on some machines.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import argparse
import functools
import gzip
import importlib.util
import json
import re
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse
from scipy.linalg.blas import dger, dsymv, dsyr

DATA = Path(os.environ.get("RESFLOW_DATA", "data"))
PACKAGES = Path(sysconfig.get_paths()["purelib"])
RNG = np.random.default_rng(0)
Figures = dict[str, float]


def micros_per_row(work: Callable[[], object], rows: int) -> float:
    start = time.perf_counter()
    work()
    return (time.perf_counter() - start) / rows * 1e6


def echo_state_layer(units: int, inputs: int, density: float = 0.1) -> Any:
    from reservoirpy.nodes import Reservoir

    layer = Reservoir(units, sr=0.9, rc_connectivity=density, input_connectivity=1.0, seed=0)
    layer.run(np.zeros((2, inputs)))
    return layer


def moa(model: str, x: np.ndarray, y: np.ndarray, classes: int = 0) -> tuple[float, float]:
    """The microseconds for a row, and for a number the MAE."""
    with tempfile.NamedTemporaryFile() as file:
        np.c_[x, y].astype("<f4").tofile(file.name)
        path = f"{PACKAGES / 'capymoa/jar/moa.jar'}:{sys.prefix}"
        command = ["java", "-cp", path, "MoaRun", file.name, str(x.shape[1]), model, str(classes)]
        micros, mae = subprocess.check_output(command, text=True).split()
    return float(micros), float(mae)


@functools.cache
def samlb() -> Any:
    spec = importlib.util.spec_from_file_location("_samlb_core", next(PACKAGES.glob("samlb/_samlb_core*")))
    assert spec and spec.loader
    core = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(core)
    return core


def blas_rls(x: np.ndarray, y: np.ndarray) -> None:
    inverse, weights = np.asfortranarray(np.eye(x.shape[1])), np.zeros((x.shape[1], y.shape[1]), order="F")
    for row, target in zip(x, y, strict=True):
        gain = dsymv(1.0, inverse, row)
        scale = 1 / (1 + row @ gain)
        dger(scale, gain, target - row @ weights, a=weights, overwrite_a=1)
        dsyr(-scale, gain, a=inverse, overwrite_a=1)


def reservoir(size: int, rows: int) -> Figures:
    """ReservoirPy: SIZE units, 10% dense, 4 inputs."""
    layer, inputs = echo_state_layer(size, 4), RNG.random((rows, 4))
    return {"reservoirpy_us": micros_per_row(lambda: layer.run(inputs), rows)}


def weights(size: int, rows: int) -> Figures:
    """ReservoirPy: draw the weights of SIZE units and scale them to a spectral radius."""
    echo_state_layer(10, 4)  # so that imports are not timed
    return {"reservoirpy_s": micros_per_row(lambda: echo_state_layer(size, 4), 1) / 1e6}


def rls(size: int, rows: int) -> Figures:
    """Recursive least squares on SIZE features: ReservoirPy, and a loop over symmetric BLAS calls."""
    from reservoirpy.nodes import RLS

    x, y = RNG.random((rows, size)), RNG.random((rows, 1))

    return {
        "reservoirpy_us": micros_per_row(lambda: RLS(alpha=1).partial_fit(x, y), rows),
        "blas_us": micros_per_row(lambda: blas_rls(x, y), rows),
    }


def ridge(size: int, rows: int) -> Figures:
    """ReservoirPy: run a reservoir of SIZE units and fit a ridge readout."""
    from reservoirpy.nodes import Ridge

    model, series = echo_state_layer(size, 1) >> Ridge(1e-6), RNG.random((rows, 1))
    return {"reservoirpy_us": micros_per_row(lambda: model.fit(series, series), rows)}


def friedman(size: int, rows: int) -> Figures:
    """Model trees on Friedman #1 with SIZE (at least 5) features: MOA, River and samlb."""
    from river.tree import HoeffdingTreeRegressor

    x = RNG.random((rows, size))
    y = 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + 10 * x[:, 3] + 5 * x[:, 4]
    y += RNG.normal(size=rows)
    figures = dict(zip(("moa_us", "moa_mae"), moa("trees.FIMTDD", x, y), strict=True))
    names = [str(i) for i in range(size)]
    records = [dict(zip(names, row, strict=True)) for row in x.tolist()]
    for name, model in (("river", HoeffdingTreeRegressor()), ("samlb", samlb().FIMTDDRegressor())):
        error, start = 0.0, time.perf_counter()
        for record, target in zip(records, y.tolist(), strict=True):
            error += abs(model.predict_one(record) - target)
            model.learn_one(record, target)
        figures |= {f"{name}_us": (time.perf_counter() - start) / rows * 1e6, f"{name}_mae": error / rows}
    return figures


def esht(size: int, rows: int) -> Figures:
    """lastIndexOf on 4 symbols: a ReservoirPy reservoir of SIZE units into MOA's FIMT-DD."""
    symbols, labels, seen = RNG.integers(0, 4, rows), np.zeros(rows), dict[int, int]()
    for row, symbol in enumerate(symbols.tolist()):
        labels[row], seen[symbol] = row - seen.get(symbol, row), row
    layer, start = echo_state_layer(size, 4), time.perf_counter()
    states = layer.run(np.eye(4)[symbols] * 0.5)
    layer_us = (time.perf_counter() - start) / rows * 1e6
    tree_us, mae = moa("trees.FIMTDD", states, labels)
    return {"reservoirpy_moa_us": layer_us + tree_us, "mae": mae}


def deep_tesn(
    tags: np.ndarray, parents: np.ndarray, heights: np.ndarray, owners: np.ndarray, size: int, layers: int
) -> np.ndarray:
    """The features of each tree, from the tag, the parent, the height and the tree of each node."""

    def incidence(targets: np.ndarray, count: int) -> Any:
        sources = np.flatnonzero(targets >= 0)
        ones = np.ones(len(sources), "f4")
        return scipy.sparse.csr_matrix((ones, (targets[sources], sources)), (count, len(targets)))

    def uniform(height: int, width: int, norm: float) -> np.ndarray:
        matrix, vector = RNG.random((height, width), "f4") * 2 - 1, np.ones(width, "f4")
        for _ in range(30):
            vector = matrix.T @ (matrix @ (vector / np.linalg.norm(vector)))
        return matrix * np.float32(norm / np.sqrt(np.linalg.norm(vector)))

    children, members = incidence(parents, len(tags)), incidence(owners, owners[-1] + 1)
    order = np.argsort(heights, kind="stable")
    levels = [(level, children[level]) for level in np.split(order, np.flatnonzero(np.diff(heights[order])) + 1)[1:]]
    sums, states = [], np.empty(0)
    for layer in range(layers):
        feed = uniform(size, size + 1, 4.86) if layer else uniform(size, 66, 4.5)
        recursive = uniform(size, size, 1)
        recursive *= 1.48 / np.abs(np.linalg.eigvals(recursive)).max()
        drive = states @ feed[:, :-1].T if layer else feed.T[tags]
        drive += feed[:, -1]
        states = np.tanh(drive)
        for level, below in levels:
            states[level] = np.tanh(drive[level] + (below @ states) @ recursive.T)
        sums.append(members @ states)
    features: np.ndarray = np.tanh(np.hstack(sums) @ uniform(2 * layers * size, layers * size, 1).T).astype("f8")
    return features


def inex(size: int, rows: int) -> Figures:
    """NumPy DeepTESN, 10 layers of SIZE units, level-batched f32, on INEX 2006: whole job, in seconds."""
    start = time.perf_counter()
    classes, tags, parents, heights, owners = (list[Any]() for _ in range(5))
    for part in ("train", "test"):
        train_count = len(classes)
        with gzip.open(DATA / f"inex2006/inex06.{part}.elastic.tree.gz", "rt") as file:
            for line in file:
                label, text = line.split(":")
                path = [-1]
                for tag in re.findall(r"(\d+)\(|\)", text):
                    if tag:
                        parents.append(path[-1])
                        path.append(len(tags))
                        tags.append(int(tag) - 1)
                        heights.append(0)
                        owners.append(len(classes))
                    elif (node := path.pop()) >= 0 and path[-1] >= 0:
                        heights[path[-1]] = max(heights[path[-1]], heights[node] + 1)
                classes.append(int(label) - 1)

    features = deep_tesn(np.array(tags), np.array(parents), np.array(heights), np.array(owners), size, 10)
    features -= features[:train_count].mean(0)
    train, targets = features[:train_count], np.eye(18)[classes[:train_count]] * 2 - 1
    gram = train.T @ train + 100 * np.eye(train.shape[1])
    weights = scipy.linalg.cho_solve(scipy.linalg.cho_factor(gram), train.T @ targets)
    guesses = (features[train_count:] @ weights + targets.mean(0)).argmax(1)
    return {"numpy_s": time.perf_counter() - start, "accuracy": float((guesses == classes[train_count:]).mean())}


def forest(size: int, rows: int) -> Figures:
    """MOA's adaptive random forest of SIZE trees on Electricity: whole job, in seconds."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "electricity.arff"
        path.write_bytes(gzip.decompress((DATA / "electricity/elecNormNew.arff.gz").read_bytes()))
        task = (
            f"EvaluatePrequential -l (meta.AdaptiveRandomForest -s {size}) -s (ArffFileStream -f {path}) "
            "-e BasicClassificationPerformanceEvaluator -f 1000000"
        )
        start = time.perf_counter()
        command = ["java", "-cp", str(PACKAGES / "capymoa/jar/moa.jar"), "moa.DoTask", task]
        names, values = subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL).split("\n")[-3:-1]
    figures = dict(zip(names.split(","), values.split(","), strict=True))
    return {"moa_s": time.perf_counter() - start, "accuracy": float(figures["classifications correct (percent)"]) / 100}


def kafka(size: int, rows: int) -> Figures:
    """A consumer with ReservoirPy: SIZE units and an LMS readout for each key, on the topics of benches/kafka.toml.

    The keys share one reservoir's weights, as ours do. The time starts once every key has its model.
    """
    from confluent_kafka import Consumer, Producer
    from reservoirpy.nodes import LMS

    brokers: dict[str, Any] = {"bootstrap.servers": "127.0.0.1:19192"}
    consumer = Consumer(brokers | {"group.id": "peer", "auto.offset.reset": "earliest", "fetch.queue.backoff.ms": 10})
    producer, layer = Producer(brokers | {"enable.idempotence": True}), echo_state_layer(size, 1)
    consumer.subscribe(["readings"])
    models, done, start = dict[str, tuple[Any, Any]](), 0, 0.0
    while done < rows:
        for message in consumer.consume(1000, 1):
            row = json.loads(message.value() or "")
            if row["device"] not in models:
                models[row["device"]] = np.zeros(size), LMS(learning_rate=0.01)
                done, start = 0, time.perf_counter()
            state, readout = models[row["device"]]
            readout.partial_fit(state[None], np.array([[row["load"]]]))
            layer.state = {"out": state}
            state = layer.step(np.array([row["load"] / 100]))
            models[row["device"]], done = (state, readout), done + 1
            answer = {"device": row["device"], "guess": float(readout.step(state)[0])}
            place = {"partition": message.partition(), "offset": message.offset()}
            producer.produce("forecasts", json.dumps(answer | place), message.key())
        producer.poll(0)
    producer.flush()
    micros = (time.perf_counter() - start) / done * 1e6
    consumer.close()
    return {"reservoirpy_us": micros}


def gemm(size: int, rows: int) -> Figures:
    """One core's dense matrix product rate: the ceiling for the tree encoder and for ridge."""
    figures = {}
    for kind in ("float32", "float64"):
        a, b = RNG.random((2, size, size)).astype(kind)
        figures[f"{kind}_gflops"] = max(2e-3 * size**3 / micros_per_row(lambda: a @ b, 1) for _ in range(3))  # noqa: B023
    return figures


JOBS = {  # job: default size and rows
    reservoir: (1000, 20_000),
    weights: (1000, 0),
    rls: (1000, 1000),
    ridge: (1000, 50_000),
    friedman: (10, 200_000),
    esht: (1000, 2000),
    inex: (300, 0),
    forest: (30, 0),
    kafka: (100, 100_000),
    gemm: (3000, 0),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    for job, (default_size, default_rows) in JOBS.items():
        command = commands.add_parser(job.__name__, help=(job.__doc__ or "").replace("%", "%%"))
        command.add_argument("--size", type=int, default=default_size)
        command.add_argument("--rows", type=int, default=default_rows)
        command.set_defaults(job=job)
    arguments = parser.parse_args()
    print(json.dumps(arguments.job(arguments.size, arguments.rows)))
