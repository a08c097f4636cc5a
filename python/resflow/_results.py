"""What a run and a sweep return."""

import html
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas


def frame(columns: dict[str, Any]) -> "pandas.DataFrame":
    """A vector gets a column for each value, and class scores one for each class."""
    import pandas

    flat: dict[str, Any] = {}
    for name, values in columns.items():
        if isinstance(values, dict):
            flat |= {f"{name}_{label}": scores for label, scores in values.items()}
        elif values.ndim == 2:
            flat |= {f"{name}_{place}": part for place, part in enumerate(values.T)}
        else:
            flat[name] = values
    return pandas.DataFrame(flat)


class _Told:
    """A result that prints as the command's table, and shows its report in a notebook."""

    def __init__(self, told: tuple[str, str, str]) -> None:
        summary, self._text, page = told
        #: The JSON of `--summary`.
        self.summary: dict[str, Any] = json.loads(summary)
        #: The page of `--report`.
        self.report: str = page

    def write_report(self, path: str | Path) -> None:
        Path(path).write_text(self.report, encoding="utf-8")

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and the notebook's apart.
        style = "width:100%;height:720px;border:0;resize:vertical"
        return f'<iframe sandbox title="resflow report" style="{style}" srcdoc="{html.escape(self.report)}"></iframe>'


class Result(_Told):
    """The result of a run."""

    def __init__(self, told: tuple[str, str, str], columns: dict[str, Any], index: Any = None) -> None:
        super().__init__(told)
        #: An array for each collected column. Class scores are a dict with an array for each class.
        self.columns = columns
        self._index = index
        #: For each scored node, its measures and those of its baselines.
        self.scores: dict[str, Any] = self.summary["scores"]

    def frame(self) -> "pandas.DataFrame":
        """The collected columns. They have the index of the frame that was passed, unless a node changed the rows."""
        table = frame(self.columns)
        return table if self._index is None else table.set_axis(self._index)

    def forecasts(self) -> "pandas.DataFrame":
        """With a horizon, what is predicted beyond the last row."""
        import pandas

        rows = [own for score in self.scores.values() for own in score.get("forecasts", [])]
        table = pandas.DataFrame(
            own | dict(zip(("lower", "upper"), own.get("interval", ()), strict=False)) for own in rows
        )
        if rows:
            table["for"] = (pandas.to_numeric if rows[0]["for"].isdigit() else pandas.to_datetime)(table["for"])
        return table.drop(columns="interval", errors="ignore")


class SweepResult(_Told):
    """The result of a sweep."""

    def __init__(self, told: tuple[str, str, str]) -> None:
        super().__init__(told)
        #: Each setting with its `value` over the seeds, or its `error`. The best is first.
        self.ranking: list[dict[str, Any]] = self.summary["ranking"]
        #: How the choice did on the test rows: one estimate, or one for each value of `each`.
        self.estimates: list[dict[str, Any]] = self.summary["estimates"]
        #: The best setting, which can be passed on as `params`.
        self.best: dict[str, Any] = self.ranking[0]["setting"]

    def frame(self) -> "pandas.DataFrame":
        """The ranking."""
        import pandas

        return pandas.DataFrame(own["setting"] | (own["value"] or {}) | {"error": own["error"]} for own in self.ranking)
