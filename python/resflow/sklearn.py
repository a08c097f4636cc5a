"""Estimators in scikit-learn's conventions. Their parameters are the keys of the operators of the same names."""

import functools
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from concurrent.futures import Executor
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    MultiOutputMixin,
    RegressorMixin,
    TransformerMixin,
    clone,
)
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from ._running import Model
from ._spreading import spread

__all__ = ["DeepTESN", "FIMTDDClassifier", "FIMTDDRegressor", "Reservoir", "Ridge", "RidgeClassifier", "fit_shards"]

_NUMBERS: dict[str, Any] = {"dtype": [np.float64, np.float32], "ensure_all_finite": "allow-nan"}
_ALL_ROWS = 2**62


class _Estimator(BaseEstimator):
    _model: Model

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")


class _Encoder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _Estimator):
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def _new_model(self, kind: str, column: str) -> Model:
        keys = self.get_params()
        seed = keys.pop("seed")
        nodes: dict[str, Any] = {"batch": {"type": "tree_batcher", "input": "data"}} if column == "tree" else {}
        nodes["state"] = {"type": kind, "input": "batch" if nodes else "data", **keys}
        return Model({"nodes": nodes}, collect="state", seed=seed, types={"x": column})


class Reservoir(_Encoder):
    """An echo state layer. The rows of `X` are one sequence, and each call of `transform` starts it afresh."""

    def __init__(
        self,
        units: int = 100,
        *,
        density: float = 0.1,
        leak: float = 1.0,
        spectral_radius: float = 0.9,
        input_scaling: float = 1.0,
        balanced: bool = False,
        bias: float = 0.0,
        layers: int = 1,
        layer_scaling: float = 1.0,
        groups: bool | int = False,
        seed: int = 1,
    ) -> None:
        self.units, self.density, self.leak, self.spectral_radius = units, density, leak, spectral_radius
        self.input_scaling, self.balanced, self.bias = input_scaling, balanced, bias
        self.layers, self.layer_scaling, self.groups, self.seed = layers, layer_scaling, groups, seed

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Draws the weights for as many inputs as `X` has."""
        inputs = validate_data(self, X, **_NUMBERS)
        self._model = self._new_model("reservoir", "vector")
        self.__dict__.pop("_stepping", None)
        self._n_features_out = self._model.push_afresh({"x": inputs[:0]})["state"].shape[1]
        return self

    def transform(self, X: ArrayLike) -> NDArray[np.float32]:
        """The state after each row."""
        check_is_fitted(self)
        # The engine takes infinity for a missing value, so a pass to look for it would be wasted.
        inputs = validate_data(self, X, reset=False, **_NUMBERS | {"ensure_all_finite": False})
        states: NDArray[np.float32] = self._model.push_afresh({"x": inputs})["state"]
        return states

    def step(self, x: ArrayLike) -> NDArray[np.float32]:
        """The state after one more row. It goes on from the last `step`, whatever `transform` has done."""
        row = x if getattr(x, "ndim", 0) == 1 else np.ravel(x)
        if not hasattr(self, "_stepping"):
            if not self.__sklearn_is_fitted__():
                self.fit(np.atleast_2d(row))
            self._stepping = self._new_model("reservoir", "vector")
            self._stepping.push({"x": np.empty((0, self.n_features_in_))})
        state: NDArray[np.float32] = self._stepping.push_row({"x": row})["state"]
        return state


class DeepTESN(_Encoder):
    """Encodes trees as vectors.

    A tree is a tuple `(label, child, child, …)`, a dict or list as in JSON, or a text: XML, JSON, an s-expression, an
    INEX line, Newick or a glycan.
    """

    def __init__(
        self,
        units: int = 50,
        *,
        layers: int = 10,
        spectral_radius: float | None = None,
        stability: float | None = None,
        degree: float | None = None,
        input_scaling: float = 3.0,
        vocabulary: int = 64,
        layer_scaling: float = 3.0,
        ordered: bool = False,
        pooling: str = "sum",
        projection: int | None = None,
        projection_scaling: float | str = 1.0,
        seed: int = 1,
    ) -> None:
        self.units, self.layers, self.spectral_radius, self.stability = units, layers, spectral_radius, stability
        self.degree, self.input_scaling, self.vocabulary = degree, input_scaling, vocabulary
        self.layer_scaling, self.ordered, self.pooling = layer_scaling, ordered, pooling
        self.projection, self.projection_scaling, self.seed = projection, projection_scaling, seed

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.string, tags.input_tags.dict = False, True, True
        return tags

    @staticmethod
    def _trees(X: Any) -> Any:
        if isinstance(X, str | tuple | dict) or not hasattr(X, "__len__"):
            raise TypeError(f"X must be a list of trees, not a {type(X).__name__}")
        if getattr(X, "ndim", 1) == 2 and X.shape[1] != 1:
            raise ValueError(f"X must have one column of trees, not {X.shape[1]}")
        return np.asarray(X)[:, 0] if getattr(X, "ndim", 1) == 2 else X

    def fit(self, X: Collection[Any], y: object = None) -> Self:
        """Draws the weights, and suits them to the first trees."""
        trees = [tree for tree in self._trees(X) if tree is not None and tree == tree][:200]
        if not trees:
            raise ValueError("X has no tree")
        model = self._new_model("deep_tesn", "tree")
        self._n_features_out, self._model = model.push({"x": trees})["state"].shape[1], model
        return self

    def transform(self, X: Collection[Any]) -> NDArray[np.float32]:
        """A vector for each tree."""
        check_is_fitted(self)
        states: NDArray[np.float32] = self._model.push({"x": self._trees(X)}, learn=False)["state"]
        return states


class _Learner(_Estimator):
    def _keys(self) -> dict[str, Any]:
        raise NotImplementedError

    def _features(self, X: NDArray[Any]) -> dict[Hashable, Any]:
        """Single precision is read where it lies. Double precision is kept, column by column."""
        return {"x": X} if self._is_single else {f"x{place}": column for place, column in enumerate(X.T)}

    def _learn(self, X: NDArray[Any], targets: dict[Hashable, Any], kind: str) -> None:
        if not self.__sklearn_is_fitted__():
            self._is_single = X.dtype == np.float32
            # All rows are training rows, so no time goes into fits that only a score would need.
            node = {"input": "data.*", "target": [f"data.{name}" for name in targets], "train": _ALL_ROWS}
            model = Model(
                {"nodes": {"guess": self._keys() | node}}, collect="guess.*", types=dict.fromkeys(targets, kind)
            )
        else:
            model = self._model
        model.push(self._features(X) | targets)
        self._model = model

    def _answers(self, X: ArrayLike) -> dict[str, Any]:
        check_is_fitted(self)
        return self._model.push(self._features(validate_data(self, X, reset=False, **_NUMBERS)), learn=False)

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Forgets all, and learns the rows in one pass."""
        if self.__sklearn_is_fitted__():
            del self._model
        return self.partial_fit(X, y)._settled()

    def _settled(self) -> Self:
        self._model.push({}, learn=False)
        return self

    def partial_fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        raise NotImplementedError


class _Regressor(MultiOutputMixin, RegressorMixin, _Learner):
    def partial_fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learns further rows."""
        is_first = not self.__sklearn_is_fitted__()
        inputs, wanted = validate_data(self, X, y, reset=is_first, multi_output=True, y_numeric=True, **_NUMBERS)
        if is_first:
            self._shape = wanted.shape[1:]
        elif wanted.shape[1:] != self._shape:
            raise ValueError(f"y had rows of the shape {self._shape}, and now has {wanted.shape[1:]}")
        columns = wanted.reshape(len(wanted), -1).T
        self._learn(inputs, {f"y{place}": column for place, column in enumerate(columns)}, "number")
        return self

    def predict(self, X: ArrayLike) -> NDArray[np.float64]:
        return np.column_stack(list(self._answers(X).values())).reshape(-1, *self._shape)


class _Classifier(ClassifierMixin, _Learner):
    classes_: NDArray[Any]

    def partial_fit(self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None = None) -> Self:
        """Learns further rows. They may bring new classes, so `classes` is not needed."""
        is_first = not self.__sklearn_is_fitted__()
        inputs, labels = validate_data(self, X, y, reset=is_first, **_NUMBERS)
        check_classification_targets(labels)
        found, places = np.unique(labels, return_inverse=True)
        self._learn(inputs, {"y": np.array(_names(found), dtype=object)[places]}, "symbol")
        known = [found, *([] if is_first else [self.classes_]), *([] if classes is None else [classes])]
        self.classes_ = np.unique(np.concatenate(known))
        return self

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        """A share for each of `classes_`."""
        answers = self._answers(X)
        scores, none = answers["class_scores"], np.zeros(len(answers["prediction"]))
        shares = np.column_stack([scores.get(name, none) for name in _names(self.classes_)]).astype(np.float64)
        shares /= shares.sum(axis=1, keepdims=True)
        return shares

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])


def _names(classes: NDArray[Any]) -> list[str]:
    """Symbols that are never empty, and the same for 1 and 1.0."""
    return [repr(label if isinstance(label, str) else int(label)) for label in classes.tolist()]


class _Ridge(_Learner):
    def __init__(self, alpha: float | Sequence[float] | str | None = None) -> None:
        self.alpha = alpha

    def _keys(self) -> dict[str, Any]:
        return {"type": "ridge", "lambda": self.alpha}

    def merge(self, other: Self) -> Self:
        """Takes in what an estimator with the same parameters has learned from other rows."""
        check_is_fitted(self)
        check_is_fitted(other)
        if not np.array_equal(getattr(self, "feature_names_in_", []), getattr(other, "feature_names_in_", [])):
            raise ValueError("the two have other features, or have them in another order")
        self._model.merge(other._model)
        return self


class Ridge(_Regressor, _Ridge):
    """Ridge regression. `alpha` is the operator's `lambda`: by default it is chosen on the training rows."""


class RidgeClassifier(_Classifier, _Ridge):
    """Ridge regression on a score for each class. `alpha` is as for `Ridge`."""

    def merge(self, other: Self) -> Self:
        super().merge(other)
        self.classes_ = np.union1d(self.classes_, other.classes_)
        return self


class _Tree(_Learner):
    def __init__(
        self,
        *,
        leaf: str = "adaptive",
        grace_period: int = 200,
        delta: float = 1e-7,
        tie_threshold: float = 0.1,
        max_depth: int = 64,
        drift_detection: bool = True,
        memory_mb: float | None = None,
    ) -> None:
        self.leaf, self.grace_period, self.delta, self.tie_threshold = leaf, grace_period, delta, tie_threshold
        self.max_depth, self.drift_detection, self.memory_mb = max_depth, drift_detection, memory_mb

    def _keys(self) -> dict[str, Any]:
        return {"type": "fimtdd", **self.get_params()}


class FIMTDDRegressor(_Regressor, _Tree):
    """A Hoeffding tree with models in its leaves and drift detection."""


class FIMTDDClassifier(_Classifier, _Tree):
    """A Hoeffding tree with models in its leaves and drift detection, for classes."""


Readout = TypeVar("Readout", Ridge, RidgeClassifier)
#: `(X, y)`, or a function that loads them where the work is done.
Shard = tuple[Any, Any] | Callable[[], tuple[Any, Any]]


def _gather(encoder: Any, readout: Readout, washout: int, shard: Shard) -> Readout:
    X, y = shard() if callable(shard) else shard
    states = X if encoder is None else encoder.transform(X)
    gathered: Readout = clone(readout).partial_fit(states[washout:], y[washout:])
    return gathered


def fit_shards(
    encoder: Any, readout: Readout, shards: Iterable[Shard], *, washout: int = 0, executor: Executor | None = None
) -> Readout:
    """A copy of `readout` that is fitted to all shards, as if they were one table.

    Each shard passes through `encoder`, which is fitted already or None, and is gathered on its own. For a `Reservoir`
    a shard is one sequence, whose first `washout` rows are left out. The sums are merged in order, and solved once.
    """
    if encoder is not None:
        check_is_fitted(encoder)
    parts = spread(executor, functools.partial(_gather, encoder, clone(readout), washout), shards)
    merged: Readout | None = next(parts, None)
    if merged is None:
        raise ValueError("there is no shard")
    for part in parts:
        merged.merge(part)
    return merged._settled()
