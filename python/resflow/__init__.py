"""Learn from streams and trees in one pass.

`resflow.sklearn` and `resflow.river` have estimators in the conventions of those libraries.
"""

from ._engine import VERSION as __version__
from ._engine import PipelineError, RunError
from ._results import Result, SweepResult
from ._running import Session, forecast, run
from ._spreading import KeyedResult, run_by_key, sweep

__all__ = [
    "KeyedResult",
    "PipelineError",
    "Result",
    "RunError",
    "Session",
    "SweepResult",
    "__version__",
    "forecast",
    "run",
    "run_by_key",
    "sweep",
]
