"""A tree as nested, foldable questions."""

from collections import deque
from typing import Any

from stormtree.trees import explain
from stormtree.trees.predictor import Predictor

from .markup import Html, tag

_MOST_NODES, _MOST_DEPTH, _OPEN_DEPTH = 1_000, 60, 3


def foldable_tree(predictor: Predictor) -> list[Html]:
    """Draw only the first tree of a forest, and only the top levels of a large tree."""
    lines, root = explain.nodes(predictor), int(predictor.roots[0])
    header = next(lines)
    nodes: list[dict[str, Any]] = []

    def described(number: int) -> dict[str, Any]:
        """Nodes are read only as far as needed, since a forest has very many."""
        while len(nodes) <= number:
            nodes.append(dict(zip(header, next(lines), strict=True)))
        return nodes[number]

    # A node's path from the root names it, so that it stays folded in the next version.
    paths, queue = {root: ""}, deque([root])
    while queue and len(paths) < _MOST_NODES:
        node = described(number := queue.popleft())
        if node["kind"] == "fleaf" and len(paths[number]) < _MOST_DEPTH:
            paths |= {node["left"]: f"{paths[number]}y", node["right"]: f"{paths[number]}n"}
            queue += node["left"], node["right"]
    drawn: dict[int, Html] = {}
    for number, path in reversed(paths.items()):
        drawn[number] = _node(described(number), path, drawn)
    parts = [tag("div", drawn[root], class_="scroll tree")]
    if len(predictor.roots) > 1:
        parts.append(tag("p", f"The first of {len(predictor.roots):,} trees.", class_="quiet"))
    return parts


def _node(node: dict[str, Any], path: str, drawn: dict[int, Html]) -> Html:
    answer = tag("b", "yes" if path[-1] == "y" else "no") if path else None
    if node["kind"] != "fleaf":
        return tag("p", answer, "→ ", node["prediction"], class_="leaf")
    if node["left"] not in drawn:
        return tag("p", answer, node["test"], "? … `stormtree show` has the rest", class_="leaf")
    return tag(
        "details",
        tag("summary", answer, node["test"], "?"),
        drawn.pop(node["left"]),
        drawn.pop(node["right"]),
        id=f"node-{path}",
        open="" if len(path) < _OPEN_DEPTH else None,
    )
