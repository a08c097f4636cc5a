"""Estimators in River's conventions. Their parameters are the keys of the operators of the same names.

The features are those of the first row that is learned and those in `types`: numbers, and texts as categories. One
that is absent or None later is a missing value.
"""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from river import base

from . import _engine
from ._running import Session

__all__ = ["FIMTDDClassifier", "FIMTDDRegressor", "RLSClassifier", "RLSRegressor"]

_LABEL = "(label)"


class _Learner:
    def _prepare(self, keys: dict[str, Any], types: Mapping[Hashable, str] | None) -> None:
        self.types, self._classes = types, dict[Any, str]()
        node = keys | {"input": "data.*", "target": f"data.{_LABEL}"}
        collect, kind = ("guess.class_scores", "symbol") if isinstance(self, _Classifier) else ("guess", "number")
        self._session = Session({"nodes": {"guess": node}}, collect=collect, types={**(types or {}), _LABEL: kind})

    def _start(self, x: dict[Any, Any]) -> _engine.Session:
        if not (x or self.types):
            raise ValueError("the first row has no features; declare them in `types`")
        return self._session._started({name: [value] for name, value in x.items()})


# These call the engine themselves, because another layer of Python would be a tenth of the time for a row.
class _Regressor(_Learner, base.Regressor):
    def learn_one(self, x: dict[Any, Any], y: Any) -> None:
        (self._session._engine or self._start(x)).teach(x, y)

    def predict_one(self, x: dict[Any, Any]) -> float:
        engine = self._session._engine
        guess: float = engine.push_row(x, False)["guess"] if engine else 0.0
        # River's regressors say 0 until they know better.
        return guess if guess == guess else 0.0


class _Classifier(_Learner, base.Classifier):
    @property
    def _multiclass(self) -> bool:
        return True

    def learn_one(self, x: dict[Any, Any], y: Any) -> None:
        (self._session._engine or self._start(x)).teach(x, self._classes.setdefault(y, str(len(self._classes))))

    def predict_proba_one(self, x: dict[Any, Any], **kwargs: Any) -> dict[Any, float]:
        engine = self._session._engine
        scores = engine.push_row(x, False)["class_scores"] if engine else {}
        total = sum(scores.values())
        return {label: scores.get(name, 0.0) / total for label, name in self._classes.items()} if scores else {}


class _Tree(_Learner):
    def __init__(
        self,
        leaf: str = "adaptive",
        grace_period: int = 200,
        delta: float = 1e-7,
        tie_threshold: float = 0.1,
        max_depth: int = 64,
        drift_detection: bool = True,
        memory_mb: float | None = None,
        types: Mapping[Hashable, str] | None = None,
    ) -> None:
        self.leaf, self.grace_period, self.delta, self.tie_threshold = leaf, grace_period, delta, tie_threshold
        self.max_depth, self.drift_detection, self.memory_mb = max_depth, drift_detection, memory_mb
        self._prepare({"type": "fimtdd", **vars(self)}, types)


class FIMTDDRegressor(_Tree, _Regressor):
    """A Hoeffding tree with models in its leaves and drift detection."""


class FIMTDDClassifier(_Tree, _Classifier):
    """A Hoeffding tree with models in its leaves and drift detection, for classes."""


class _RLS(_Learner):
    def __init__(
        self,
        l2: float | Sequence[float] = 0.1,
        forgetting: float = 1.0,
        robust: float | None = None,
        types: Mapping[Hashable, str] | None = None,
    ) -> None:
        self.l2, self.forgetting, self.robust = l2, forgetting, robust
        self._prepare({"type": "rls", "lambda": l2, "forgetting": forgetting, "robust": robust}, types)


class RLSRegressor(_RLS, _Regressor):
    """Recursive least squares. `l2` is the operator's `lambda`."""


class RLSClassifier(_RLS, _Classifier):
    """Recursive least squares on a score for each class. `l2` is the operator's `lambda`."""
