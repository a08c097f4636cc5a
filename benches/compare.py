"""Times resflow beside its peers, on one core, and prints Markdown tables.

Run `benches/peers/setup` first, which also builds resflow, and then this file with the Python that it names. Arguments
pick the jobs whose names contain them. Each figure is the median of alternating runs.

RESFLOW_DATA names the folder of public data, RUNS the number of runs, RESFLOW another binary, and BENCH_FILES a folder
in which to keep the generated inputs.
"""

import os

# As for the peers that run in processes of their own.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import statistics
import sys

import commands
import headlines
import interfaces
import pandas as pd
from cases import CASES

RUNS = int(os.environ.get("RUNS", "3"))


def is_picked(name: str) -> bool:
    return any(word in name for word in sys.argv[1:] or [""])


def line(*cells: object) -> None:
    print("|", " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def header(*cells: str) -> None:
    print()
    line(*cells)
    print("|---" * len(cells) + "|")


def main() -> None:
    pd.set_option("mode.max_threads", 1)
    header("Job", "resflow", "Fastest peer", "Ratio", "Unit")
    for name, job in (headlines.JOBS | interfaces.JOBS | commands.JOBS).items():
        if is_picked(name):
            runs = [job() for _ in range(RUNS)]
            ours, theirs = statistics.median(run[0] for run in runs), statistics.median(run[1] for run in runs)
            line(name, ours, theirs, theirs / ours, runs[-1][2])
    header("Case", "Rows", "ns a row at 1%", "10%", "All", "Python", "Fastest peer", "Ratio", "MB at 1% and all")
    for case in CASES:
        if is_picked(case.name):
            measured = [case.measure() for _ in range(RUNS)]
            figures = {name: statistics.median(run[name] for run in measured) for name in measured[0]}
            timings = (round(figures[name], 1) for name in ("small", "middle", "large", "python"))
            fastest = min(case.peers, key=lambda name: figures[name], default=None)
            beside = (
                (f"{fastest}, {figures[fastest]:,.1f}", figures[fastest] / figures["large"]) if fastest else ("", "")
            )
            memory = f"{figures['small_mb']:.0f}, {figures['large_mb']:.0f}"
            line(case.name, f"{case.rows:,}", *(f"{figure:,}" for figure in timings), *beside, memory)


if __name__ == "__main__":
    main()
