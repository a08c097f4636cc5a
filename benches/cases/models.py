"""Reservoirs and learners."""

from typing import Any

import numpy as np
import pandas as pd
import scipy.io
import scipy.sparse
from peers import peers
from sklearn.linear_model import Ridge, RidgeClassifier
from timing import FOLDER

from . import tables
from .case import Case, Peer, Table, Timed


def reservoir(name: str, rows: int, units: int, density: float = 0.1, inputs: int = 4, imported: bool = False) -> Case:
    def reservoirpy(frame: pd.DataFrame) -> Any:
        layer, x = peers.echo_state_layer(units, inputs, density), frame.to_numpy()[:, :inputs].copy()
        if imported:
            (FOLDER / name).mkdir(exist_ok=True)
            for file, matrix in (("W", layer.W), ("Win", layer.Win)):
                scipy.io.mmwrite(FOLDER / name / f"{file}.mtx", scipy.sparse.coo_matrix(matrix, dtype=float))
        return lambda: layer.run(x)

    keys = {"type": "reservoir", "input": [f"data.x{column}" for column in range(inputs)], "units": units}
    keys |= {"import": str(FOLDER / name)} if imported else {"density": density}
    table = tables.numbers if inputs == 4 else tables.features_200
    return Case(f"reservoir, {name}", rows, keys, table, peers={"ReservoirPy": reservoirpy}, peer_share=0.1)


def arrays(frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    labels = frame.y.to_numpy() if frame.y.dtype.kind == "f" else pd.factorize(frame.y)[0]
    return np.ascontiguousarray(frame.drop(columns="y").to_numpy()), labels


def samlb(model: str) -> Peer:
    def peer(frame: pd.DataFrame) -> Any:
        (x, y), learner = arrays(frame), getattr(peers.samlb(), model)()
        records = [dict(zip(frame.columns, row, strict=False)) for row in x.tolist()]
        pairs = list(zip(records, y.tolist(), strict=True))
        return lambda: [(learner.predict_one(row), learner.learn_one(row, label)) for row, label in pairs]

    return peer


def moa(model: str, classes: int = 0) -> Peer:
    return lambda frame: lambda: Timed(peers.moa(model, *arrays(frame), classes)[0] * len(frame) / 1e6)


def blas_rls(frame: pd.DataFrame) -> Any:
    x, y = arrays(frame)
    return lambda: peers.blas_rls(x, y[:, None] if y.dtype.kind == "f" else np.eye(50)[y])


def batch_ridge(frame: pd.DataFrame) -> Any:
    x, y = arrays(frame)
    return lambda: (Ridge() if y.dtype.kind == "f" else RidgeClassifier()).fit(x, y).predict(x)


def learner(
    name: str, rows: int, table: Table, keys: dict[str, Any], peers: dict[str, Peer], share: float = 0.1
) -> Case:
    keys = {"type": name.split(",")[0], "input": "data.*", "target": "data.y"} | keys
    return Case(name, rows, keys, table, peers=peers, peer_share=share)


TREE = {"MOA": moa("trees.FIMTDD"), "samlb": samlb("FIMTDDRegressor")}
LINEAR = {"MOA": moa("moa.classifiers.rules.functions.Perceptron"), "samlb": samlb("LinearRegression")}
CASES = [
    reservoir("37 units", 1_000_000, 37),
    reservoir("2,500 units", 20_000, 2500),
    reservoir("2,500 units, density 0.005", 50_000, 2500, 0.005),
    reservoir("2,500 units, density 1", 2_000, 2500, 1.0),
    reservoir("37 units, 200 inputs", 100_000, 37, inputs=200),
    reservoir("2,500 units, 200 inputs", 10_000, 2500, inputs=200),
    reservoir("imported, 37 units", 1_000_000, 37, imported=True),
    reservoir("imported, 2,500 units", 2_000, 2500, imported=True),
    reservoir("imported, density 0.005", 20_000, 2500, 0.005, imported=True),
    reservoir("imported, 500 units, density 1", 20_000, 500, 1.0, imported=True),
    learner("fimtdd, 37 inputs", 500_000, tables.features_37, {}, TREE),
    learner("fimtdd, 200 inputs", 100_000, tables.features_200, {}, TREE),
    learner(
        "fimtdd, 50 classes",
        500_000,
        tables.classes_50,
        {},
        {"MOA": moa("trees.HoeffdingTree", 50), "samlb": samlb("HoeffdingTreeClassifier")},
    ),
    learner("perceptron, 200 inputs", 100_000, tables.features_200, {}, LINEAR),
    learner(
        "perceptron, 50 classes",
        500_000,
        tables.classes_50,
        {},
        {"MOA": moa("functions.Perceptron", 50), "samlb": samlb("SoftmaxRegression")},
    ),
    learner("perceptron, 100 hidden units", 500_000, tables.features_37, {"hidden": 100}, {}),
    learner("rls, 37 inputs", 500_000, tables.features_37, {}, {"BLAS": blas_rls}),
    learner("rls, 200 inputs", 100_000, tables.features_200, {}, {"BLAS": blas_rls}),
    learner("rls, 50 classes", 500_000, tables.classes_50, {}, {"BLAS": blas_rls}),
    learner("ridge, 37 inputs", 500_000, tables.features_37, {"lambda": 1}, {"scikit-learn": batch_ridge}, 1.0),
    learner("ridge, 200 inputs", 100_000, tables.features_200, {"lambda": 1}, {"scikit-learn": batch_ridge}, 1.0),
    learner("ridge, 50 classes", 500_000, tables.classes_50, {"lambda": 1}, {"scikit-learn": batch_ridge}, 1.0),
]
