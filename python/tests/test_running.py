import json
import pickle
import signal
import subprocess
import sys
import threading
import time
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import resflow

NODES = {
    "state": {"type": "reservoir", "input": ["data.a", "data.b", "data.mode"], "units": 20},
    "guess": {"type": "rls", "input": ["state", "data.a", "data.mode"], "target": "data.y", "interval": 0.9},
}
ENDLESS = {"nodes": {"data": {"type": "friedman", "rows": 10**12}, "s": {"type": "reservoir", "input": "data.y"}}}


def test_a_file_gives_the_scores_of_the_command(pipelines, command):
    result = resflow.run(pipelines / "counter.toml", params={"units": 50}, seed=3)
    printed = command("run", pipelines / "counter.toml", "--set", "units=50", "--seed", 3, "--summary", "-")
    assert result.scores == json.loads(printed.stdout)["scores"]
    assert repr(result).splitlines()[:4] == printed.stderr.splitlines()[:4]
    assert result._repr_html_().startswith("<iframe") and "Cumulative accuracy" in result.report


def test_a_frame_gives_the_numbers_of_its_csv(readings, command, tmp_path):
    readings.to_csv(tmp_path / "in.csv", index=False)
    nodes = {"data": {"type": "read", "path": "in.csv", "by": "device"}, **NODES}
    nodes["out"] = {"type": "write", "input": ["guess", "guess.lower"], "path": "out.csv"}
    lines = (f"nodes.{node}.{key} = {json.dumps(value)}" for node in nodes for key, value in nodes[node].items())
    (tmp_path / "p.toml").write_text("\n".join(lines))
    command("run", "p.toml")
    expected = pd.read_csv(tmp_path / "out.csv", dtype=str).astype(float)
    nullable = readings.convert_dtypes().astype({"mode": "category"})
    for data in (readings, nullable, readings.set_index("device"), readings.to_dict("list")):
        result = resflow.run(tmp_path / "p.toml", data, collect=["guess", "guess.lower"])
        pd.testing.assert_frame_equal(result.frame().reset_index(drop=True), expected, check_exact=True)


def test_pushes_of_any_size_and_a_pickle_between_them_equal_one_run(readings):
    whole = resflow.run({"nodes": NODES}, readings, collect="guess")
    session = resflow.Session({"nodes": NODES}, collect="guess", types={"mode": "symbol"})
    guesses = [session.push_row(row)["guess"] for row in readings[:100].to_dict("records")]
    guesses.extend(session.push(readings[100:130])["guess"])
    session = pickle.loads(pickle.dumps(session))
    guesses.extend(session.push(readings[130:])["guess"])
    np.testing.assert_array_equal(guesses, whole.columns["guess"])
    assert session.summary().scores == session.finish().scores == whole.scores
    with pytest.raises(resflow.PipelineError, match="has ended"):
        session.push(readings)


def test_each_type_comes_back_as_it_went_in():
    frame = pd.DataFrame({"when": pd.to_datetime(["2024-03-01 12:00+02:00", None]), "flag": [True, False]})
    frame["tree"], frame["v"], frame["id"] = [("a", "b", ("c", 1)), {"k": ["x"]}], [[1, 2], [3, 4]], [2**60 + 1, 7]
    columns = resflow.run({"nodes": {}}, frame, collect="data.*", types={"id": "symbol"}).columns
    np.testing.assert_array_equal(columns["when"], np.array(["2024-03-01T10:00", "NaT"], "datetime64[us]"))
    assert list(columns["flag"]) == [True, False] and list(columns["id"]) == [str(2**60 + 1), "7"]
    assert list(columns["tree"]) == ["(a (b) (c (1)))", "({} (k ([] (x))))"] and columns["v"].tolist() == [
        [1, 2],
        [3, 4],
    ]


def test_single_precision_is_read_where_it_lies():
    script = """
import numpy as np, resource, resflow
x = np.ones((100_000, 500), np.float32)
before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
nodes = {"guess": {"type": "perceptron", "input": "data.x", "target": "data.y"}}
assert resflow.run({"nodes": nodes}, {"x": x, "y": x[:, 0]}).scores["guess"]["count"] == len(x)
print((resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) * 1024 / x.nbytes)
"""
    assert float(subprocess.check_output([sys.executable, "-c", script])) < 0.2


def test_rows_that_are_held_back_do_not_follow_a_reused_buffer():
    draw, buffer = np.random.default_rng(0), np.empty((10, 3), np.float32)
    x, y = draw.random((40, 3), np.float32), draw.random(40)
    nodes = {"guess": {"type": "ridge", "input": "data.x", "target": "data.y", "folds": 4}}
    session = resflow.Session({"nodes": nodes}, collect=["guess", "data.x"])
    for start in range(0, 40, 10):
        buffer[:] = x[start : start + 10]
        session.push({"x": buffer, "y": y[start : start + 10]})
    found, expected = session.finish(), resflow.run({"nodes": nodes}, {"x": np.asfortranarray(x), "y": y})
    assert found.scores == expected.scores and (found.columns["x"] == x).all()


def test_other_threads_run_while_it_works():
    session = resflow.Session({"nodes": {"s": {"type": "reservoir", "input": "data", "units": 2000}}})
    session.push(np.ones(1))
    worker, turns = threading.Thread(target=session.push, args=[np.ones(20_000)]), 0
    worker.start()
    while worker.is_alive():
        time.sleep(0.0005)
        turns += 1
    assert turns > 20


@pytest.mark.parametrize(
    "call",
    [
        f"resflow.run({ENDLESS})",
        "resflow.Session({'nodes': {'s': {'type': 'reservoir', 'input': 'data', 'units': 3000}}})"
        ".push(numpy.ones(10**7))",
        "resflow.sweep('counter.toml', params={'rows': 10**12}, validation=False)",
    ],
)
def test_ctrl_c_stops_it(call, pipelines):
    script = f"import numpy, resflow; print(flush=True); {call}"
    child = subprocess.Popen([sys.executable, "-c", script], cwd=pipelines, stdout=-1, stderr=-1, text=True)
    try:
        child.stdout.readline()
        time.sleep(1)
        child.send_signal(signal.SIGINT)
        assert child.communicate(timeout=30)[1].strip().endswith("KeyboardInterrupt")
    finally:
        child.kill()


def test_a_checkpoint_knows_its_rows(readings, tmp_path):
    first, again = (resflow.run({"nodes": NODES}, readings, checkpoint=tmp_path) for _ in range(2))
    assert again.summary["earlier_rows"] == 600 and again.scores == first.scores
    with pytest.raises(resflow.PipelineError, match="not those of the checkpoint"):
        resflow.run({"nodes": NODES}, readings.assign(a=0.0), checkpoint=tmp_path)


def test_errors_keep_their_messages(readings, pipelines, command):
    with pytest.raises(resflow.PipelineError) as caught:
        resflow.run(pipelines / "counter.toml", params={"unit": 5})
    assert (
        f"error: {caught.value}\n" == command("run", pipelines / "counter.toml", "--set", "unit=5", check=False).stderr
    )
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
    with pytest.raises(resflow.RunError, match="more than 3 keys"):
        resflow.run({"nodes": NODES}, readings, params={"data.by": "device", "data.max_keys": 3})
    for data, options, message in [
        ({"a": [1.0], "b": [1.0, 2.0]}, {}, "`a` has 1 whole rows, not 2"),
        ({"a": [1.0, "x"]}, {}, "`a` does not hold a number"),
        ({"a": np.ones((2, 2, 2))}, {}, r"shape \(2, 2, 2\)"),
        ({"a": np.ones((2, 0))}, {}, "`a` must be a vector"),
        ({"a": ["(a (b"]}, {"types": {"a": "tree"}}, "`a`, row 0: character"),
        ({"a": [()]}, {}, "a node is written"),
        ({"a": [1]}, {"types": {"a": "numbr"}}, "no type `numbr`"),
        ({"a": [1]}, {"types": {"b": "number"}}, "`b`, which is no column"),
        ({"a": [1]}, {}, "nothing reads `data`"),
    ]:
        with pytest.raises(resflow.PipelineError, match=message):
            resflow.run(pipelines / "counter.toml", data, **options)
    with pytest.raises(TypeError, match="no option 'units'"):
        resflow.run(pipelines / "counter.toml", units=5)


def test_a_frame_keeps_what_the_file_says_of_its_source(readings, tmp_path):
    frame = readings.assign(
        device=2**60 + readings.index % 3, y=(readings.y > 2).astype(int), b=readings.b.fillna(-200)
    )
    frame["time"] = pd.date_range("2024-01-01", periods=len(frame), freq="h").astype(str)
    frame.to_csv(tmp_path / "in.csv", index=False)
    source = {"type": "read", "path": tmp_path / "in.csv", "by": "device", "types": {"y": "symbol"}, "missing": -200}
    pipeline = {"nodes": {"data": source, "guess": {"type": "rls", "input": "data.*", "target": "data.y"}}}
    expected, session = resflow.run(pipeline).scores, resflow.Session(pipeline, types={"mode": "symbol"})
    for row in frame.to_dict("records"):
        session.push_row(row)
    assert resflow.run(pipeline, frame).scores == session.finish().scores == expected
    assert len(expected["guess"]["keys"]) == 3 and "kappa" in expected["guess"]
    resflow.sweep(pipeline, frame, seeds=1, folder=tmp_path / "out")
    assert resflow.run(tmp_path / "out/best.toml").scores == expected


def test_other_marks_of_missing_values_and_durations_are_understood():
    data = {"masked": np.ma.array([1.0, -9], mask=[0, 1]), "na": [pd.NA, 1.5], "long": pd.to_timedelta(["1h", None])}
    columns = resflow.run({"nodes": {}}, data, collect="data.*").columns
    np.testing.assert_array_equal(list(columns.values()), [[1, np.nan], [np.nan, 1.5], [3600, np.nan]])
    with pytest.raises(resflow.PipelineError, match="a number has no unit"):
        resflow.run({"nodes": {}}, {"a": [1.7e9]}, collect="data", types={"a": "time"})


def test_a_frame_is_forecast_as_its_file_is(pipelines, command):
    path = pipelines / "data/load.csv"
    result = resflow.forecast(pd.read_csv(path, index_col="time", parse_dates=True), "load", horizon=[1, 24])
    printed = command("forecast", path, "--target", "load", "--horizon", "1,24", "--summary", "-")
    assert result.scores == json.loads(printed.stdout)["scores"]
    coming = result.forecasts()
    assert list(coming["for"]) == [pd.Timestamp("2026-03-16 00:00"), pd.Timestamp("2026-03-16 23:00")]
    assert list(coming["horizon"]) == [1, 24] and (coming["lower"] < coming["upper"]).all()


def test_a_result_has_the_index_of_the_frame_unless_the_rows_change():
    frame = pd.DataFrame({"x": [1.0, 2.0, 3.0]}, index=[7, 5, 9])
    nodes = {"twice": {"type": "expr", "formula": "2 * data.x"}, "mixed": {"type": "shuffle", "input": "data.x"}}
    assert resflow.run({"nodes": nodes}, frame, collect="twice").frame()["twice"].to_dict() == {7: 2, 5: 4, 9: 6}
    assert list(resflow.run({"nodes": nodes}, frame, collect="mixed").frame().index) == [0, 1, 2]


@pytest.mark.parametrize("labels", [pd.Series([True, False] * 50), pd.Series([3, 8] * 50, dtype="category")])
def test_classes_come_back_as_they_were_given(labels):
    frame = pd.DataFrame({"x": [0.0, 1.0] * 50, "y": labels})
    nodes = {
        "guess": {"type": "perceptron", "hidden": 8, "copies": 2, "input": "data.x", "target": "data.y"},
        "text": {"type": "expr", "formula": f"if(data.x > 0, '{labels[0]}', '{labels[1]}')"},
    }
    columns = resflow.run({"nodes": nodes}, frame, collect=["guess", "text"]).columns
    assert list(columns["guess"][-2:]) == list(labels[-2:]) and columns["text"][0] == str(labels[1])
    session = resflow.Session({"nodes": nodes}, collect="guess")
    assert list(session.push(frame)["guess"]) == list(columns["guess"])
    assert pickle.loads(pickle.dumps(session)).push_row({"x": 1.0})["guess"] == labels[1]


def test_elements_are_trees():
    trees, nodes = (
        [ElementTree.fromstring("<a><b/>text<c/></a>")],
        {"same": {"type": "tree_batcher", "input": "data.t"}},
    )
    assert list(resflow.run({"nodes": nodes}, {"t": trees}, collect="same").columns["same"]) == ["(a (b) (c))"]
