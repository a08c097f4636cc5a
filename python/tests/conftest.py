import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture
def pipelines():
    return ROOT / "pipelines"


@pytest.fixture
def real_data():
    if "RESFLOW_DATA" not in os.environ:
        pytest.skip("RESFLOW_DATA names no folder")
    return Path(os.environ["RESFLOW_DATA"])


@pytest.fixture
def command(tmp_path):
    """The installed command, run in the test's folder."""

    def run(*arguments, check=True):
        program = Path(sys.executable).with_name("resflow")
        return subprocess.run(
            [program, *map(str, arguments)], cwd=tmp_path, text=True, capture_output=True, check=check
        )

    return run


@pytest.fixture
def readings():
    draw = np.random.default_rng(0)
    frame = pd.DataFrame(draw.random((600, 3)), columns=["a", "b", "c"])
    frame["device"] = draw.choice([f"pump {number}" for number in range(9)], 600)
    frame["mode"] = draw.choice(["auto", "manual", None], 600)
    frame["y"] = 3 * frame.a + (frame["mode"] == "auto") + draw.normal(0, 0.1, 600)
    frame.loc[::50, "b"] = np.nan
    return frame
