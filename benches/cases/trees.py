"""Reading, building and encoding trees."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from lxml import etree
from peers import peers

from .case import Case, Writer

#: Takes a label and the texts of the children.
Syntax = Callable[[str, list[str]], str]


def xml(label: str, children: list[str]) -> str:
    return f"<{label}>{''.join(children) or 'some text in a leaf'}</{label}>"


def sexpr(label: str, children: list[str]) -> str:
    return f"({' '.join([label, *children])})"


def newick(label: str, children: list[str]) -> str:
    return f"({','.join(children)}){label}:0.25" if children else f"{label}:1.5"


def document(label: str, children: list[str]) -> str:
    return f'{{"{label}":[{",".join(children)}]}}' if children else f'{{"{label}":1.5}}'


def texts(rows: int, syntax: Syntax) -> list[str]:
    """Random trees of 20 nodes."""
    draw = np.random.default_rng(0)

    def tree() -> str:
        below: list[list[str]] = [[] for _ in range(20)]
        labels, shares = draw.integers(0, 30, 20).tolist(), draw.random(20).tolist()
        for node in range(19, 0, -1):
            below[int(shares[node] * node)].append(syntax(f"tag{labels[node]}", below[node]))
        return syntax("record", below[0])

    return [tree() for _ in range(rows)]


def lines(syntax: Syntax, end: str = "") -> Writer:
    return lambda rows, path: path.write_text("".join(f"{text}{end}\n" for text in texts(rows, syntax)))


def write_folder(rows: int, path: Path) -> None:
    path.mkdir()
    for number, text in enumerate(texts(rows, xml)):
        (path / f"{number}.xml").write_text(text)


def sexprs(rows: int) -> pd.DataFrame:
    return pd.DataFrame({"text": texts(rows, sexpr)})


def spans(rows: int) -> pd.DataFrame:
    row = np.arange(rows)
    parents = np.where(row % 20 == 0, -1, (row % 20 * np.random.default_rng(0).random(rows)).astype(int))
    return pd.DataFrame({"tree": row // 20, "node": row % 20, "parent": parents, "label": row % 7})


def encoder(name: str, rows: int, nodes: int, degree: int) -> Case:
    """With a billion labels no subtree occurs twice."""
    data = {"type": "random_trees", "nodes": nodes, "degree": degree, "labels": 10**9}
    keys = {"type": "deep_tesn", "input": "batch", "units": 37, "layers": 4, "spectral_radius": 0.5}

    def numpy(rows: int) -> Any:
        node = np.arange(rows * nodes)
        parents = np.where(node % nodes == 0, -1, node - node % nodes + (node % nodes - 1) // degree)
        heights = np.zeros(len(node), int)
        for child in range(nodes - 1, 0, -1):
            heights[(child - 1) // degree] = max(heights[(child - 1) // degree], heights[child] + 1)
        return lambda: peers.deep_tesn(node % 65, parents, heights[node % nodes], node // nodes, 37, 4)

    others: dict[str, dict[str, Any]] = {"data": data, "batch": {"type": "tree_batcher", "input": "data"}}
    return Case(f"deep_tesn, {name}", rows, keys, others=others, peers={"NumPy": numpy}, peer_share=0.1)


READ, TREES = {"type": "read_trees"}, {"data": {"type": "random_trees", "labels": 30}}
CASES = [
    Case(
        "read_trees, XML records",
        100_000,
        READ | {"record": "record"},
        file=("records.xml", lambda rows, path: path.write_text(f"<all>{''.join(texts(rows, xml))}</all>")),
        peers={"lxml": lambda path: lambda: etree.parse(path)},
    ),
    Case(
        "read_trees, a folder of XML",
        10_000,
        READ,
        file=("folder", write_folder),
        peers={"lxml": lambda path: lambda: [etree.parse(file) for file in path.iterdir()]},
    ),
    Case(
        "read_trees, JSON",
        100_000,
        READ,
        file=("trees.jsonl", lines(document)),
        peers={"json": lambda path: lambda: all(map(json.loads, path.read_text().splitlines()))},
    ),
    Case("read_trees, s-expressions", 100_000, READ, file=("trees.sexpr", lines(sexpr))),
    Case("read_trees, Newick", 100_000, READ, file=("trees.nwk", lines(newick, ";"))),
    Case("parse_tree", 100_000, {"type": "parse_tree", "input": "data.text"}, sexprs),
    Case(
        "assemble_trees",
        2_000_000,
        {"type": "assemble_trees"} | {key: f"data.{key}" for key in ("tree", "node", "parent", "label")},
        spans,
    ),
    Case("random_trees", 500_000, {"type": "random_trees"}),
    Case("tree_batcher", 100_000, {"type": "tree_batcher", "input": "data"}, others=TREES),
    Case("count_labels", 100_000, {"type": "count_labels", "input": "data", "labels": 64}, others=TREES),
    encoder("20 nodes", 20_000, 20, 3),
    encoder("10,000 deep", 100, 10_000, 1),
    encoder("10,000 wide", 100, 10_000, 10**6),
]
