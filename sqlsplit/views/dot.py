"""A tree as Graphviz text."""

from sqlsplit.model.ensemble import Ensemble
from sqlsplit.model.tree import Node
from sqlsplit.views.conditions import branch_condition
from sqlsplit.views.console import printable
from sqlsplit.views.text import verdict


def as_dot(model: Ensemble, root: Node) -> str:
    numbers = {node: number for number, node in enumerate(root.nodes())}
    lines = [
        "digraph tree {",
        '  node [shape=box, style=rounded, fontname="Helvetica"];',
        '  edge [fontname="Helvetica"];',
    ]
    for node, number in numbers.items():
        question = [branch_condition(model, node, 0).feature.name] if node.split else []
        lines.append(f"  {number} [label={_label(*question, verdict(model, node))}];")
        for branch, child in enumerate(node.children):
            test = branch_condition(model, node, branch).test(most=6)
            lines.append(f"  {number} -> {numbers[child]} [label={_label(test)}];")
    return "\n".join([*lines, "}\n"])


def _label(*lines: str) -> str:
    # Graphviz reads backslash escapes and HTML entities even inside quotes.
    escaped = [printable(line).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for line in lines]
    return '"' + "\\n".join(escaped) + '"'
