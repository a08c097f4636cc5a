"""Measures the accuracies in docs/esht.md, fimtdd.md and real-data.md, and prints them as Markdown tables.

Run `cargo build --release` first, or name another binary in RESFLOW. The table `real` needs RESFLOW_DATA.
Arguments pick the tables whose names contain them. Each figure is the median of seeds 1 to 10.
"""

import functools
import json
import math
import os
import random
import statistics
import string
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
RESFLOW = os.environ.get("RESFLOW", ROOT / "target/release/resflow")
SEEDS = range(1, 11)
SCRATCH = tempfile.TemporaryDirectory()
FOLDER = Path(SCRATCH.name)
# The keys that make a learner: FIMT-DD as published, and the `esht` module's own.
PUBLISHED = ("leaf='linear'", "grace_period=200", "tie_threshold=0.05")
LEARNERS = {"As published": PUBLISHED, "`esht`": ()}
# A table's rows, with the header first.
Table = Iterator[list[str]]


def resflow(pipeline: str | Path, seed: int, *arguments: str) -> bytes:
    path = ROOT / "pipelines" / pipeline
    return subprocess.check_output([RESFLOW, "run", path, f"--seed={seed}", "--threads=1", "--quiet", *arguments])


@functools.cache
def scores(pipeline: str, seed: int, *settings: str) -> dict[str, Any]:
    summary = json.loads(resflow(pipeline, seed, "--summary=-", *(f"--set={item}" for item in settings)))
    by_node: dict[str, Any] = summary["scores"]
    return by_node


def guesses(pipeline: str, *settings: str) -> list[dict[str, Any]]:
    return [scores(pipeline, seed, *settings)["guess"] for seed in SEEDS]


def on(node: str, keys: Iterable[str]) -> list[str]:
    return [f"{node}.{key}" for key in keys]


def spread(values: Iterable[float], digits: int = 3) -> str:
    """The median, with the lowest and the highest where they differ."""
    ordered = sorted(values)
    figures = (statistics.median(ordered), ordered[0], ordered[-1])
    median, low, high = (f"{value:,.{digits}f}".removesuffix(".0") for value in figures)
    return (median if low == high else f"{median} ({low}–{high})").replace("inf", "never")


def accuracy(pipeline: str, *settings: str) -> str:
    return spread(score["accuracy"] for score in guesses(pipeline, *settings))


def both(pipeline: str, *settings: str) -> list[str]:
    cells = [accuracy(pipeline, *settings, *on("guess", keys)) for keys in LEARNERS.values()]
    return [", ".join(f"`{item}`" for item in settings), *cells]


def counter() -> Table:
    yield ["`--set`", *LEARNERS]
    for option in (1, 2):
        for rows in (200, 1000):
            yield both("counter.toml", f"option={option}", f"rows={rows}")


def last_index_of() -> Table:
    yield ["`--set`", *LEARNERS]
    for alphabet in (2, 3):
        yield both("last-index-of.toml", f"alphabet={alphabet}", "rows=1000")
    for groups in ([], ["guess.groups=false"]):
        for distribution in ("bell", "uniform"):
            yield both("last-index-of.toml", f"distribution={distribution}", *groups)


def composed(keys: tuple[str, ...]) -> str:
    # `--set` does not reach inside a module, so the keys are added to a copy, whose last node is the learner.
    module = FOLDER / f"since{len(keys)}.toml"
    module.write_text((ROOT / "pipelines/modules/since.toml").read_text() + "\n".join(keys))
    return accuracy("composed-last-index-of.toml", *(f"since{symbol}.type={module}" for symbol in range(4)))


def reused(keys: tuple[str, ...], seed: int) -> float:
    model = FOLDER / f"counter{len(keys)}-{seed}.model"
    scores("counter-train.toml", seed, f"guess.save={model}", *on("guess", keys))
    return float(scores("counter.toml", 1000 + seed, f"guess.load={model}", "guess.learn=false")["guess"]["accuracy"])


def modules() -> Table:
    yield ["Task", *LEARNERS]
    yield ["Composed lastIndexOf", *(composed(keys) for keys in LEARNERS.values())]
    yield ["Counter, saved and frozen", *(spread(reused(keys, seed) for seed in SEEDS) for keys in LEARNERS.values())]


def fresh_text(seed: int) -> Path:
    """About 4,000 symbols like those of data/emails.txt: a word in six is an address, and one in ten nearly."""
    draw = random.Random(seed)

    def word(shortest: int, longest: int) -> str:
        return "".join(draw.choices(string.ascii_lowercase, k=draw.randint(shortest, longest)))

    text = ""
    while len(text) < 4000:
        name = word(2, 9) if draw.random() < 0.75 else f"{word(1, 5)}.{word(2, 5)}"
        domain = ("" if draw.random() < 0.65 else f"{word(2, 4)}.") + "example." + draw.choice(["com", "net", "org"])
        near_miss = draw.choice(["@", f"@{name}", f"{name}@", f"{name}@localhost", f"{name}@@{domain}", domain])
        plain = word(1, 7) + ("." if draw.random() < 0.1 else "")
        text += draw.choices([f"{name}@{domain}", near_miss, plain], [0.16, 0.1, 0.74])[0] + " "
    path = FOLDER / f"fresh{seed}.txt"
    path.write_text(text)
    return path


def email(settings: Callable[[int], list[str]]) -> Iterator[tuple[str, list[dict[str, Any]]]]:
    """Each learner's scores on each seed."""
    published = [*on("fimtdd", PUBLISHED), *on("esht", PUBLISHED)]
    for name, node, keys in (
        ("Always zero", "zero", []),
        ("FIMT-DD alone, as published", "fimtdd", published),
        ("FIMT-DD alone, defaults", "fimtdd", []),
        ("NN", "nn", []),
        ("ESN", "esn", []),
        ("ESHT, as published", "esht", published),
        ("ESHT, `esht`", "esht", []),
    ):
        yield name, [scores("email-filter.toml", seed, *settings(seed), *keys)[node] for seed in SEEDS]


def email_cells(runs: list[dict[str, Any]]) -> list[str]:
    measures = (("errors", 1), ("loss", 0), ("accuracy", 4))
    return [spread((run[measure] for run in runs), digits) for measure, digits in measures]


def email_repeated() -> Table:
    yield ["Learner", "Errors", "Loss", "Accuracy", "Errors after block 2"]
    for (name, whole), (_, start) in zip(email(lambda _: []), email(lambda _: ["repeat=2"]), strict=True):
        late = (eight["errors"] - two["errors"] for eight, two in zip(whole, start, strict=True))
        yield [name, *email_cells(whole), spread(late, 1)]


def email_fresh() -> Table:
    yield ["Learner", "Errors", "Loss", "Accuracy"]
    for name, runs in email(lambda seed: [f"text={fresh_text(seed)}", "repeat=1"]):
        yield [name, *email_cells(runs)]


def functions() -> Table:
    yield ["`--set`", *LEARNERS]
    yield both("own-function.toml", "formula=sum(symbol[-4..0]) % 2")
    for formula in ("max(symbol[-2..0])", "symbol[-2]", "symbol[-3]", "sum(symbol[-3..0]) % 4"):
        yield both("own-function.toml", f"formula={formula}", "alphabet=4")


def noise() -> Table:
    yield ["Label; RMSE as a multiple of the mean's", *LEARNERS]
    for formula in ("normal()", "random() < 0.3", "floor(6 * random())", "exp(2 * normal())"):
        learners = (
            guesses("own-function.toml", f"formula={formula}", *on("guess", keys)) for keys in LEARNERS.values()
        )
        ratios = (spread(run["rmse"] / run["baselines"]["mean"]["rmse"] for run in runs) for runs in learners)
        yield [f"`{formula}`", *ratios]


def drift() -> Table:
    window, pipeline = 2000, FOLDER / "drift.toml"
    errors_out = """
        [nodes]
        error = { type = "expr", formula = "abs(guess - data.y)" }
        out = { type = "write", input = "error" }
    """
    pipeline.write_text((ROOT / "pipelines/friedman.toml").read_text() + errors_out)
    yield ["`drift_detection`", "MAE before", "MAE just after", "Rows to recover", "MAE at the end"]
    for detection in ("true", "false"):
        runs = []
        for seed in SEEDS:
            lines = resflow(pipeline, seed, "--set=drift=abrupt", f"--set=guess.drift_detection={detection}").split()
            maes = [statistics.fmean(map(float, lines[row : row + window])) for row in range(1, len(lines), window)]
            before, after = maes[len(maes) // 2 - 1], maes[len(maes) // 2 :]
            recovered = (window * count for count, mae in enumerate(after, 1) if mae <= 1.15 * before)
            runs.append((before, after[0], next(recovered, math.inf), after[-1]))
        columns = zip(*runs, strict=True)
        yield [f"`{detection}`", *(spread(cells, digits) for cells, digits in zip(columns, (2, 2, 0, 2), strict=True))]


def real() -> Table:
    yield ["Data", "Measure", "resflow", "Last target"]
    data = os.environ.get("RESFLOW_DATA")
    for name, measure, digits in (("electricity", "accuracy", 3), ("bike-sharing", "mae", 1)):
        if data is None:
            yield [name, measure, "set RESFLOW_DATA", ""]
            continue
        runs = guesses(f"{name}.toml", f"data={data}/{name}")
        last = (run["baselines"]["last"][measure] for run in runs)
        yield [name, measure, spread((run[measure] for run in runs), digits), spread(last, digits)]


TABLES = (counter, last_index_of, modules, email_repeated, email_fresh, functions, noise, drift, real)


def main() -> None:
    for table in TABLES:
        if any(word in table.__name__ for word in sys.argv[1:] or [""]):
            rows = table()
            header = next(rows)
            print(f"\n{table.__name__}\n\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
            for row in rows:
                print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
