import inspect
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import resflow
import resflow.river as online
import sklearn.linear_model
from resflow.sklearn import DeepTESN, FIMTDDClassifier, FIMTDDRegressor, Reservoir, Ridge, RidgeClassifier
from river import datasets, evaluate, metrics, preprocessing, tree
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

ORDER = "the check assumes that the order of the rows does not matter, and a reservoir's state is a memory of them"
DRAW = np.random.default_rng(0)
X = DRAW.random((3000, 4))
Y = 3 * X[:, 0] + (X[:, 1] > 0.5) + DRAW.normal(0, 0.1, len(X))
TREES = [("root", *[("ab"[(row >> bit) % 2], "leaf") for bit in range(1 + row % 5)]) for row in range(300)]


def order_checks(estimator):
    names = ["check_methods_sample_order_invariance", "check_methods_subset_invariance"]
    return dict.fromkeys(names, ORDER) if isinstance(estimator, Reservoir) else {}


@parametrize_with_checks(
    [Reservoir(20), DeepTESN(), Ridge(), RidgeClassifier(), FIMTDDRegressor(), FIMTDDClassifier()],
    expected_failed_checks=order_checks,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_the_defaults_are_the_operators(command):
    rules = json.loads(command("schema").stdout)["properties"]["nodes"]["additionalProperties"]["allOf"]
    keys = {rule["if"]["properties"]["type"]["const"]: rule["then"]["properties"] for rule in rules}
    kinds = {Reservoir: "reservoir", DeepTESN: "deep_tesn", Ridge: "ridge", FIMTDDRegressor: "fimtdd"}
    for estimator, kind in (kinds | {online.FIMTDDRegressor: "fimtdd", online.RLSRegressor: "rls"}).items():
        for name, own in inspect.signature(estimator).parameters.items():
            if name not in ("seed", "types"):
                schema = keys[kind]["lambda" if name in ("alpha", "l2") else name]["anyOf"][0]
                assert own.default == schema.get("default"), name


def test_ridge_is_scikit_learns():
    states = Reservoir(300).fit_transform(X)
    for inputs in (states, states[:200], X + [0, 1e6, 0, 0]):
        wanted = np.c_[Y, -Y][: len(inputs)]
        expected = sklearn.linear_model.Ridge(0.5).fit(inputs.astype(float), wanted).predict(inputs.astype(float))
        np.testing.assert_allclose(Ridge(0.5).fit(inputs, wanted).predict(inputs), expected, atol=1e-7)
        in_parts = Ridge(0.5).partial_fit(inputs[:77], wanted[:77]).partial_fit(inputs[77:], wanted[77:])
        np.testing.assert_allclose(in_parts.predict(inputs), expected, atol=1e-7)


def test_a_reservoir_is_the_operator_whole_or_step_by_step():
    nodes = {"state": {"type": "reservoir", "input": "data.*", "units": 30, "leak": 0.5}}
    expected = resflow.run({"nodes": nodes}, dict(enumerate(X[:50].T)), collect="state", seed=4).columns["state"]
    reservoir = Reservoir(30, leak=0.5, seed=4)
    steps = [reservoir.step(row) for row in X[:20]]
    np.testing.assert_array_equal(reservoir.transform(X[:50]), expected)
    reservoir = pickle.loads(pickle.dumps(reservoir))
    np.testing.assert_array_equal(steps + [reservoir.step(list(row)) for row in X[20:50]], expected)
    np.testing.assert_array_equal(reservoir.transform(X[:50]), expected)


def test_trees_are_encoded_as_the_command_would(tmp_path):
    texts = resflow.run({"nodes": {}}, {"t": TREES}, collect="data.t").columns["t"]
    (tmp_path / "trees.txt").write_text("\n".join(texts))
    keys = {"units": 8, "layers": 2, "projection_scaling": "auto"}
    nodes = {"trees": {"type": "read_trees", "path": tmp_path / "trees.txt"}}
    nodes["state"] = {"type": "deep_tesn", "input": "trees", **keys}
    expected = resflow.run({"nodes": nodes}, collect="state").columns["state"]
    encoder = pickle.loads(pickle.dumps(DeepTESN(**keys).fit(TREES)))
    for trees in (TREES, texts, texts[:, None]):
        np.testing.assert_array_equal(encoder.transform(trees), expected)
    np.testing.assert_array_equal(encoder.transform(["<root><a><leaf/></a></root>"]), expected[:1])
    labels = ["long" if len(own) > 4 else "short" for own in TREES]
    assert cross_val_score(make_pipeline(DeepTESN(10, layers=2), RidgeClassifier()), TREES, labels).min() > 0.95


def test_a_very_deep_tuple_is_a_tree():
    chain = "leaf"
    for _ in range(100_000):
        chain = ("link", chain)
    assert np.isfinite(DeepTESN(4, layers=1).fit_transform([chain])).all()


@pytest.mark.parametrize(("model", "kind"), [(online.FIMTDDRegressor, "fimtdd"), (online.RLSRegressor, "rls")])
def test_row_by_row_gives_the_numbers_of_a_run(model, kind):
    rows = [dict(enumerate([*row, "up" if row[1] > 0.5 else "down"])) for row in (X + [0, 0, 1e6, 0]).tolist()]
    nodes = {"guess": {"type": kind, "input": "data.*", "target": "data.y"}}
    data = {name: [row[name] for row in rows] for name in rows[0]} | {"y": Y}
    learner, guesses = model(), []
    for index, (row, label) in enumerate(zip(rows, Y, strict=True)):
        learner.predict_one({0: 9.0, 4: "never learned"}) if index else None
        guesses.append(learner.predict_one(row))
        learner.learn_one(row, label)
        learner = pickle.loads(pickle.dumps(learner)) if index == 1000 else learner
    expected = resflow.run({"nodes": nodes}, data, collect="guess").columns["guess"]
    np.testing.assert_array_equal(guesses, np.nan_to_num(expected))
    with pytest.raises(resflow.PipelineError, match="`new` was not among"):
        learner.learn_one(rows[0] | {"new": 1}, 0)


def test_a_tree_learns_the_same_in_parts_and_predicting_changes_nothing():
    in_parts = FIMTDDRegressor().partial_fit(X[:1000], Y[:1000])
    in_parts.predict(X[::-1])
    whole = FIMTDDRegressor().fit(X, Y)
    np.testing.assert_array_equal(in_parts.partial_fit(X[1000:], Y[1000:]).predict(X), whole.predict(X))
    assert whole.score(X, Y) > 0.95


def test_rivers_evaluation_runs_ours():
    def error(model):
        return evaluate.progressive_val_score(datasets.synth.Friedman(seed=1).take(5000), model, metrics.MAE()).get()

    assert error(preprocessing.StandardScaler() | online.FIMTDDRegressor()) < error(tree.HoeffdingTreeRegressor())
    for model in (online.FIMTDDClassifier(), online.RLSClassifier().clone()):
        both = metrics.Accuracy() + metrics.ROCAUC()
        assert min(evaluate.progressive_val_score(datasets.Phishing(), model, both, delay=3).get()) > 0.8


def test_a_pickle_of_the_first_format_opens():
    model = pickle.loads((Path(__file__).parents[2] / "fixtures/stored/format-1.pickle").read_bytes())
    assert model.score(X, Y) > 0.9


def test_what_would_silently_go_wrong_is_refused():
    frame, reservoir = pd.DataFrame(X, columns=list("abcd")), Reservoir(5).fit(X)
    with pytest.raises(ValueError, match="another order"):
        Ridge().fit(frame, Y).merge(Ridge().fit(frame[list("dcba")], Y))
    with pytest.raises(TypeError, match="not a generator"):
        DeepTESN().fit_transform(tree for tree in TREES)
    with pytest.raises(resflow.PipelineError, match="vector of 4"):
        reservoir.step(X[0, :2])
    assert reservoir.step(X[:1]).shape == Reservoir(5).step(0.5).shape == (5,)
