"""One operator with its input, and how it is timed."""

import functools
import json
import subprocess
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
import resflow
import tomli_w
from timing import FOLDER, RESFLOW, seconds

Table = Callable[[int], pd.DataFrame]
#: Takes the case's frame, file or count of rows, prepares what is not timed, and returns the work.
Peer = Callable[[Any], Callable[[], object]]
#: Writes so many rows to a path.
Writer = Callable[[int, Path], object]


def file_of(name: str, rows: int, write: Writer) -> Path:
    path = FOLDER / f"{rows}-{name}"
    if not path.exists():
        write(rows, path)
    return path


@functools.lru_cache(2)
def frame_of(table: Table, rows: int) -> pd.DataFrame:
    return table(rows)


def csv_of(table: Table, rows: int) -> Path:
    return file_of(f"{table.__name__}.csv", rows, lambda rows, path: table(rows).to_csv(path, index=False))


@dataclass
class Case:
    """The node `x` is timed. It reads `data`, which is a table, or else it is a source with `rows` or a file."""

    name: str
    rows: int
    x: dict[str, Any]
    table: Table | None = None
    file: tuple[str, Writer] | None = None
    #: Further nodes, which are not timed through the command. Those of `data` are added to its keys.
    others: Mapping[str, dict[str, Any]] = field(default_factory=dict)
    peers: Mapping[str, Peer] = field(default_factory=dict)
    #: Slow peers get this share of the rows.
    peer_share: float = 1.0

    def nodes(self, rows: int) -> dict[str, Any]:
        if self.table:
            data = {"type": "read", "path": str(csv_of(self.table, rows))} | self.others.get("data", {})
            return {**self.others, "data": data, "x": self.x}
        if self.file:
            # A column is parsed only if something reads it.
            used = {"type": "expr", "input": "x.*", "formula": "0"}
            return {"x": self.x | {"path": str(file_of(self.file[0], rows, self.file[1]))}, "used": used}
        if "data" in self.others:
            return {**self.others, "data": self.others["data"] | {"rows": rows}, "x": self.x}
        return {"x": self.x | {"rows": rows}}

    def through_command(self, rows: int) -> tuple[float, float]:
        """The node's nanoseconds for a row, and the megabytes of the whole process."""
        pipeline, peak = FOLDER / "case.toml", FOLDER / "peak"
        pipeline.write_text(tomli_w.dumps({"nodes": self.nodes(rows)}))
        run = [str(RESFLOW), "run", str(pipeline), "--quiet", "--threads=1", "--summary=-"]
        summary = json.loads(subprocess.check_output(["/usr/bin/time", "-f%M", f"-o{peak}", *run]))
        busy = sum(own["busy_seconds"] for name, own in summary["latency"].items() if name.split("/")[0] == "x")
        # A reader's setup is its look at the first rows. That of a model is the drawing of weights, a job of its own.
        return (busy + (summary["setup_seconds"] if self.file else 0)) / rows * 1e9, int(peak.read_text()) / 1e3

    def through_python(self) -> float:
        """The whole call, with the columns from and to Python, less the drawing of weights."""
        nodes, results = self.nodes(self.rows), list[resflow.Result]()
        data = frame_of(self.table, self.rows) if self.table else None
        is_kept = self.x["type"] not in ("write", "read_trees", "random_trees", "parse_tree", "assemble_trees")
        collect = ["x.*" if "input" not in self.x else "x"] if is_kept and self.x["type"] != "tree_batcher" else []
        whole = seconds(lambda: results.append(resflow.run({"nodes": nodes}, data, collect=collect, threads=1)))
        return float(whole - (0 if self.file else results[0].summary["setup_seconds"])) / self.rows * 1e9

    def through_peer(self, peer: Peer) -> float:
        rows = int(self.rows * self.peer_share)
        given = frame_of(self.table, rows) if self.table else rows
        work, results = peer(file_of(self.file[0], rows, self.file[1]) if self.file else given), list[object]()
        whole = seconds(lambda: results.append(work()))
        # A peer in another process gives its own time.
        return (results[0] if isinstance(results[0], Timed) else whole) / rows * 1e9

    def measure(self) -> dict[str, float]:
        figures = {name: self.through_peer(peer) for name, peer in self.peers.items()}
        for size, share in (("small", 100), ("middle", 10), ("large", 1)):
            figures[size], figures[f"{size}_mb"] = self.through_command(self.rows // share)
        return figures | {"python": self.through_python()}


class Timed(float):
    """Seconds that a peer has measured itself."""
