"""Drops from each rule the clauses that do not lower its pessimistic error rate."""

from collections import defaultdict
from collections.abc import Sequence

from sqlsplit.backends.batches import materialize_all
from sqlsplit.data.dataset import Dataset
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.model.tree import Node
from sqlsplit.pruning.error_based import estimated_errors
from sqlsplit.rulesets.clauses import Rule
from sqlsplit.rulesets.coverage import failures, weighed
from sqlsplit.sql import sql

# Sums the rows that fail at most one of a rule's remaining clauses, by that clause's bit (0 for none). It gives the
# weight of those that have the rule's class, and of them all.
_NEARLY_MET = """
    SELECT rule, failed & kept, sum(CASE WHEN label = claimed THEN weight ELSE 0e0 END), sum(weight)
    FROM {failed} JOIN {kept} USING (rule)
    WHERE (failed & kept) & ((failed & kept) - 1) = 0
    GROUP BY 1, 2"""


def generalise(model: Ensemble, rows: Dataset, rules: Sequence[Rule], confidence: float) -> list[Rule]:
    """Each round takes one clause from every rule that is no worse without it. Rules that end up equal are merged."""
    backend = rows.backend
    summed = "SELECT rule, failed, label, sum(weight) AS weight FROM $pairs AS pairs GROUP BY rule, failed, label"
    batches = failures(model, rows, rules, weighed(rows, model.class_weights))
    failed = materialize_all(backend, (sql(summed, pairs=pairs) for pairs in batches), "failed")

    def error_rate(right: float, covered: float) -> float:
        right, covered = round(right, 6), round(covered, 6)
        if right <= covered - right:  # The pessimistic estimate assumes that the rule's class is the majority.
            return 1 - right / (covered + 2)
        return estimated_errors(Node((right, covered - right), covered), confidence) / covered

    # For each rule, a mask with a bit for each clause that it still has.
    kept = [2 ** len(rule.clauses) - 1 for rule in rules]
    changing = list(range(len(rules)))
    while changing := [number for number in changing if kept[number].bit_count() > 1]:
        types = {"rule": "INT", "kept": "BIGINT", "claimed": "INT"}
        with backend.upload(types, [(n, kept[n], rules[n].label) for n in changing], "kept") as masks:
            found = backend.fetch(_NEARLY_MET.format(failed=failed, kept=masks))
        near: dict[tuple[int, int], tuple[float, float]] = defaultdict(lambda: (0.0, 0.0))
        near |= {(number, bit): (right, covered) for number, bit, right, covered in found}
        still = []
        for number in changing:
            right, covered = near[number, 0]
            bits = [2**place for place in range(len(rules[number].clauses)) if kept[number] >> place & 1]
            rate, bit = min((error_rate(right + near[number, b][0], covered + near[number, b][1]), b) for b in bits)
            if rate <= error_rate(right, covered):
                kept[number] -= bit
                still.append(number)
        changing = still
    failed.free()
    shorter = [
        Rule(tuple(clause for place, clause in enumerate(rule.clauses) if mask >> place & 1), rule.label)
        for rule, mask in zip(rules, kept, strict=True)
    ]
    return list({frozenset(rule.clauses): rule for rule in shorter}.values())
