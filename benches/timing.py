"""One timed run of the resflow command, or of a peer."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
RESFLOW = Path(os.environ.get("RESFLOW", ROOT / "target/release/resflow"))
SCRATCH = tempfile.TemporaryDirectory()
FOLDER = Path(os.environ.get("BENCH_FILES", SCRATCH.name))
# A run of ours and of the peer gives their times, and a remark.
Job = Callable[[], tuple[float, float, str]]


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def peer(job: str, **options: int) -> dict[str, float]:
    flags = [f"--{name}={value}" for name, value in options.items()]
    figures: dict[str, float] = json.loads(
        subprocess.check_output([sys.executable, ROOT / "benches/peers/peers.py", job, *flags])
    )
    return figures


def command(pipeline: str, settings: tuple[str, ...], *flags: str) -> list[str | Path]:
    return [
        RESFLOW,
        "run",
        ROOT / pipeline,
        "--quiet",
        *flags,
        *(f"--set={s}" for s in settings),
    ]


def resflow(pipeline: str, *settings: str, threads: int = 1) -> dict[str, Any]:
    """The summary, with the microseconds for a row and the seconds for the whole process."""
    start = time.perf_counter()
    output = subprocess.check_output(command(pipeline, settings, f"--threads={threads}", "--summary=-"))
    whole = time.perf_counter() - start
    summary: dict[str, Any] = json.loads(output)
    return summary | {"us": summary["seconds"] / summary["rows"] * 1e6, "whole": whole}
