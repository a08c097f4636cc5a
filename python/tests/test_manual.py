import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def test_the_examples_of_the_manual_run(monkeypatch):
    monkeypatch.chdir(ROOT)
    blocks, names = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL), {}
    for block in blocks:
        exec(block, names)
    assert len(blocks) > 3
