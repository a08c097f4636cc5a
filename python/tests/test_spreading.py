import functools
import gzip
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import resflow
from distributed import Client, LocalCluster, WorkerPlugin
from resflow.sklearn import DeepTESN, Reservoir, Ridge, RidgeClassifier, fit_shards

NODES = {
    "state": {"type": "reservoir", "input": ["data.a", "data.mode"], "units": 20},
    "guess": {"type": "rls", "input": ["state", "data.a"], "target": "data.y"},
}


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    loopback = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    folder = tmp_path_factory.mktemp("dask")
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, processes=True, local_directory=folder, **loopback)
    with cluster, Client(cluster) as client:
        yield client


@pytest.fixture(params=["steady", "killed"])
def executor(request, client, tmp_path):
    """With `killed`, the first worker to finish a task is killed before it can hand the result over."""
    mark = tmp_path / "killed"

    class Killer(WorkerPlugin):
        def transition(self, key, start, finish, **kwargs):
            if (start, finish) == ("executing", "memory"):
                try:
                    mark.touch(exist_ok=False)
                except FileExistsError:
                    return
                os.kill(os.getpid(), signal.SIGKILL)

    client.wait_for_workers(2)
    if request.param == "killed":
        client.register_plugin(Killer(), name="killer")
    yield client.get_executor(pure=False)
    if request.param == "killed":
        client.unregister_worker_plugin("killer")
        assert mark.exists()


def test_a_sweep_equals_the_local_one(executor, pipelines, command, tmp_path):
    file, vary = pipelines / "counter.toml", {"guess.leak": [0.2, 0.4, 1, 7], "units": "integers(20, 200)"}
    found = resflow.sweep(file, vary=vary, draws=2, executor=executor, folder=tmp_path / "spread")
    local = resflow.sweep(file, vary=vary, draws=2)
    assert (found.ranking, found.estimates) == (local.ranking, local.estimates) and len(found.frame()) == 8
    command("sweep", file, "--vary=guess.leak=0.2,0.4,1,7", "--vary=units=integers(20, 200)", "--draws=2")
    assert (tmp_path / "counter.sweep/results.csv").read_text() == (tmp_path / "spread/results.csv").read_text()


def test_a_sweep_takes_a_frame_and_returns_an_ensemble(client, readings):
    options = {"params": {"guess.folds": 3}, "vary": {"guess.lambda": np.array([0.1, 1e4])}}
    found = resflow.sweep({"nodes": NODES}, readings, executor=client.get_executor(), **options)
    assert found.estimates == resflow.sweep({"nodes": NODES}, readings, **options).estimates
    assert found.best == {"guess.lambda": 0.1} and found.estimates[0]["ensemble"] < found.estimates[0]["test"]["mean"]


def test_keys_in_partitions_equal_one_run(executor, readings):
    readings.index = readings.index[::-1]
    whole = resflow.run({"nodes": NODES}, readings, params={"data.by": "device"}, collect="guess")
    found = resflow.run_by_key({"nodes": NODES}, readings, "device", partitions=4, executor=executor, collect="guess")
    pd.testing.assert_frame_equal(found.frame, whole.frame().set_axis(readings.index), check_exact=True)
    assert found.keys["guess"] == whole.scores["guess"]["keys"] and len(found.parts) == 4


def test_partitions_refuse_what_keys_would_share(readings, tmp_path):
    for options in ({"params": {"guess.by": False}}, {"params": {"guess.by": "data.mode"}}, {"save": tmp_path / "m"}):
        with pytest.raises(resflow.PipelineError, match="rows of other keys|each partition would write"):
            resflow.run_by_key({"nodes": NODES}, readings, "device", **options)


@pytest.mark.parametrize("rows", [30, 900])
def test_shards_merge_whatever_their_classes_origins_and_empty_columns(rows):
    draw = np.random.default_rng(0)
    x = draw.normal(size=(3 * rows, 100))
    x[:rows, :5], x[rows : 2 * rows, 3:9], x[:, 50] = 0, 0, 1e6 + np.arange(3 * rows)
    y = np.r_[["c"] * rows, draw.choice(["b", "a"], rows), draw.choice(["a", "c", "d"], rows)]
    shards = list(zip(np.split(x, 3), np.split(y, 3), strict=True))
    with ThreadPoolExecutor(2) as threads:
        merged = fit_shards(None, RidgeClassifier(), shards, executor=threads)
    np.testing.assert_allclose(merged.predict_proba(x), RidgeClassifier().fit(x, y).predict_proba(x), atol=1e-6)
    with pytest.raises(resflow.PipelineError, match="`lambda` of `guess` was 1"):
        merged.merge(RidgeClassifier(1).fit(x, y))


def test_sequences_are_shards(client):
    sequences = np.random.default_rng(0).random((4, 200, 1))
    reservoir, shards = Reservoir(40).fit(sequences[0]), [(x, np.roll(x[:, 0], 2)) for x in sequences]
    merged = fit_shards(reservoir, Ridge(1e-3), shards, washout=10, executor=client.get_executor())
    states, wanted = np.vstack([reservoir.transform(x)[10:] for x, _ in shards]), np.hstack([y[10:] for _, y in shards])
    np.testing.assert_allclose(merged.predict(states), Ridge(1e-3).fit(states, wanted).predict(states), atol=1e-8)


@functools.cache
def inex(folder):
    files = (next(folder.glob(f"*{part}*")) for part in ("train", "test"))
    train, test = (gzip.decompress(file.read_bytes()).decode().splitlines() for file in files)
    return train, test


def test_sharded_ridge_on_inex_matches_the_single_run(executor, real_data, pipelines):
    folder, keys = real_data / "inex2006", {"spectral_radius": 1.48, "input_scaling": 4.5, "layer_scaling": 4.86}
    single = resflow.run(pipelines / "inex2006.toml", params={"data": folder}, collect="readout.*").columns
    train, test = inex(folder)
    encoder = DeepTESN(300, vocabulary=65, **keys).fit(train)
    shards = [(lines, [line.split(":")[0] for line in lines]) for lines in np.array_split(np.array(train, object), 4)]
    merged, states = fit_shards(encoder, RidgeClassifier(100), shards, executor=executor), encoder.transform(test)
    expected = np.column_stack([single["class_scores"][name][len(train) :] for name in merged.classes_])
    np.testing.assert_allclose(merged.predict_proba(states), expected, atol=1e-6)
    assert (merged.predict(states) == single["prediction"][len(train) :]).all()
