"""Compares what resflow reads from each ARFF sample with what SciPy reads. RESFLOW_DATA names the folder of data."""

import gzip
import json
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import scipy.io.arff

ROOT = Path(__file__).resolve().parent.parent
PIPELINE = """
nodes.data.type = "read"
nodes.out = { type = "write", input = "data.*", format = "jsonl" }
"""


def is_same(ours: object, theirs: object) -> bool:
    if isinstance(theirs, bytes):
        return ours == (None if theirs == b"?" else theirs.decode())
    if isinstance(theirs, np.datetime64):
        return bool(np.isnat(theirs) if ours is None else np.datetime64(str(ours)) == theirs)
    return bool(theirs != theirs if ours is None else ours == theirs)


def verdict(path: Path, pipeline: str) -> str:
    command = [str(ROOT / "target/release/resflow"), "run", pipeline, "--quiet", f"--set=data.path={path}"]
    ours = subprocess.run(command, capture_output=True, text=True, check=False)
    said = f"{ours.stdout.count(chr(10))} rows" if ours.returncode == 0 else ours.stderr.splitlines()[0].split(": ")[-1]
    try:
        with gzip.open(path, "rt") if path.suffix == ".gz" else path.open() as file:
            theirs = scipy.io.arff.loadarff(file)[0]
    except (ValueError, OSError, NotImplementedError, IndexError) as error:
        return f"SciPy refuses it ({type(error).__name__}); resflow: {said}"
    if ours.returncode:
        return f"resflow refuses it: {said}"
    rows = [list(json.loads(line).values()) for line in ours.stdout.splitlines()]
    pairs = [pair for own, other in zip(rows, theirs, strict=True) for pair in zip(own, other, strict=True)]
    return "equal" if all(is_same(*pair) for pair in pairs) else "DIFFERENT"


if __name__ == "__main__":
    with tempfile.NamedTemporaryFile("w", suffix=".toml") as temporary:
        print(PIPELINE, file=temporary, flush=True)
        for sample in sorted(Path(os.environ["RESFLOW_DATA"]).rglob("*.arff*")):
            print(f"{sample.name}: {verdict(sample, temporary.name)}")
