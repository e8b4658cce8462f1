"""Large models as tables of nodes, which a recursive query walks a level at a time.

Its planning time stays small however deep or many the trees are.
"""

from sqlglot import exp

from sqlsplit.engine import dialects
from sqlsplit.engine.sql import Expr, bisect_case, chain, commas, constant, named, sql
from sqlsplit.scoring.bits import category_codes, code_of
from sqlsplit.scoring.conditions import is_missing, value_of
from sqlsplit.trees.classifier import Classifier
from sqlsplit.trees.nodes import Node

ROW = "sqlsplit_row"

_TESTS = {
    "node": "INT",
    "feature": "INT",
    "number": "DOUBLE",
    "typed": "TEXT",
    "first_slot": "BIGINT",
    "unseen": "INT",
}
_BRANCHES = {"slot": "BIGINT", "child": "INT", "share": "DOUBLE"}


class Walk:
    """Each test owns a run of slots: one for missing values, then one for each side or category."""

    def __init__(self, model: Classifier, dialect: str) -> None:
        self._model = model
        self._dialect = dialect
        self._ids = {node: number for number, node in enumerate(n for root in model.trees for n in root.nodes())}
        self._codes = category_codes(model)
        # The features whose thresholds are not doubles.
        self._typed = {node.split.feature for node in self._ids if node.split and isinstance(node.split.threshold, str)}

        self.ends: list[tuple[int, int, Node]] = []
        """Each place where a walk can end: its id, its tree, and the node that answers there."""
        self._tests: list[tuple[int, int, float | None, str | None, int, int]] = []
        self._branches: list[tuple[int, int, float]] = []
        self._free_slot = 0
        for tree, root in enumerate(model.trees):
            for node in root.nodes():
                if node.split:
                    self._add_test(tree, node)
                else:
                    self.ends.append((self._ids[node], tree, node))

    def query(self, table: Expr, answers: Expr, result: str, **parts: Expr | list[Expr]) -> Expr:
        """`result` may read `sqlsplit_numbered`, `sqlsplit_walk (id, node, share)` and `sqlsplit_answers`."""
        model, dialect = self._model, self._dialect
        inputs = [named(self._input(feature), f"x{feature}") for feature in model.tested]
        limits = [
            f"CAST(CASE WHEN feature = {index} THEN typed END AS {model.features[index].type}) AS limit{index}"
            for index in sorted(self._typed)
        ]
        slot = bisect_case("feature", list(map(str, model.tested)), list(map(self._slot, model.tested)) or ["0"])
        # Other engines may compute a common table twice. Sorted, the rows that swap numbers score alike.
        order = "" if dialect == "duckdb" or not inputs else "ORDER BY $order"
        steps = {
            "sqlsplit_tests": f"SELECT {commas(['*', *limits])} FROM $tests AS listed",
            "sqlsplit_branches": "SELECT * FROM $branches AS listed",
            "sqlsplit_answers": "SELECT * FROM $answers AS listed",
            "sqlsplit_numbered": f"SELECT source.*, row_number() OVER ({order}) AS {ROW} FROM $table AS source",
            "sqlsplit_inputs": f"SELECT {ROW} AS id, $inputs FROM sqlsplit_numbered",
            "sqlsplit_walk": f"""
                SELECT id, node, CAST(1 AS DOUBLE) AS share FROM sqlsplit_inputs CROSS JOIN $roots AS roots
                UNION ALL
                SELECT walk.id, coalesce(child, unseen), walk.share * coalesce(branches.share, 1)
                FROM sqlsplit_walk AS walk
                JOIN sqlsplit_tests AS tests ON tests.node = walk.node
                JOIN sqlsplit_inputs AS inputs ON inputs.id = walk.id
                LEFT JOIN sqlsplit_branches AS branches ON slot = first_slot + {slot}""",
        }
        return sql(
            chain(steps, result).replace("WITH", "WITH RECURSIVE", 1),
            table=table,
            inputs=inputs or [constant(0)],
            order=[exp.Ordered(this=alias.this.copy()) for alias in inputs],
            roots=dialects.inline_table({"node": "INT"}, [(self._ids[root],) for root in model.trees], dialect),
            tests=dialects.inline_table(_TESTS, self._tests, dialect),
            branches=dialects.inline_table(_BRANCHES, self._branches, dialect),
            answers=answers,
            **parts,
        )

    def _input(self, index: int) -> Expr:
        """A category as its slot, and an ordered value as it is."""
        feature, dialect = self._model.features[index], self._dialect
        if feature.ordered:
            value = value_of(feature, dialect)
            return dialects.without_nan(value, dialect) if feature.is_number else value
        place = code_of(self._model, index, self._codes[index], dialect)
        template = f"CASE WHEN $missing THEN 0 ELSE coalesce($place, {len(self._codes[index]) + 1}) END"
        return sql(template, missing=is_missing(feature, dialect), place=place)

    def _slot(self, index: int) -> str:
        if not self._model.features[index].ordered:
            return f"x{index}"
        limit = f"limit{index}" if index in self._typed else "number"
        return f"CASE WHEN x{index} IS NULL THEN 0 WHEN x{index} > {limit} THEN 2 ELSE 1 END"

    def _add_test(self, tree: int, node: Node) -> None:
        assert node.split
        split, first = node.split, self._free_slot
        children = [self._ids[child] for child in node.children]
        codes = self._codes[split.feature]
        slots = [(codes[name], branch) for branch, group in enumerate(split.groups) for name in group]
        slots = slots or [(branch + 1, branch) for branch in range(split.known_branches)]
        self._branches += [(first + slot, children[branch], 1.0) for slot, branch in slots]
        if self._model.spreads:
            shares = [child.weight / node.weight for child in node.children]
            self._branches += [(first, child, share) for child, share in zip(children, shares, strict=True) if share]
            unseen = len(self._ids) + self._ids[node]
            self.ends.append((unseen, tree, node))
        else:
            self._branches.append((first, children[node.missing_branch], 1.0))
            unseen = children[node.default_branch]
        number, typed = (None, split.threshold) if isinstance(split.threshold, str) else (split.threshold, None)
        self._tests.append((self._ids[node], split.feature, number, typed, first, unseen))
        self._free_slot += len(codes) + 2 if split.groups else 3
