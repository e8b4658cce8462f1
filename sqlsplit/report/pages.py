"""Fills the templates. Every part has a limit, so that a page stays small however large the model."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import jinja2
from markupsafe import Markup, escape

from sqlsplit.evaluation.evaluation import Evaluation
from sqlsplit.evaluation.segments import segments
from sqlsplit.learners.catalogue import learner_of
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.model.positive import chosen_positive, focus_of
from sqlsplit.report import charts, palette
from sqlsplit.report.cutoffs import stops
from sqlsplit.report.drawing import draw
from sqlsplit.report.findings import Findings, typical_size
from sqlsplit.report.listing import listed_rules, listed_segments
from sqlsplit.report.summary import summary
from sqlsplit.views.console import printable
from sqlsplit.views.importance import importances
from sqlsplit.views.text import heading, score_text
from sqlsplit.views.wording import amount

_MOST_SQL_CHARACTERS = 1_000_000
_MOST_SQL_LEAVES = 20_000  # More would hardly fit, and are slow to write out only to be dropped.


def report_page(model: Ensemble, findings: Findings, title: str | None, to_sql: Callable[[str], str]) -> str:
    model = _about(model, findings.positive)
    parts = _structure(model, findings, most_trees=3, most_branches=600, most_rules=200)
    return _render(
        "report.html",
        **parts,
        title=title or f"Predicting {model.target.name}",
        summary=summary(model, findings, parts["importance"], parts["segments"]),
        learner=repr(learner_of(model)),
        findings=findings,
        notices=list(dict.fromkeys([*model.notices, *findings.notices])),
        size=typical_size(model),
        sql=_scoring_sql(model, to_sql),
    )


def model_cell(model: Ensemble) -> str:
    parts = _structure(_about(model, None), Findings(), most_trees=1, most_branches=150, most_rules=50)
    return _render("model.html", **parts)


def evaluation_cell(quality: Evaluation) -> str:
    return _render("evaluation.html", quality=quality)


def _about(model: Ensemble, positive: object) -> Ensemble:
    """The model with the positive class that a page is about: the given one, its own, or the last of two."""
    return replace(model, positive=focus_of(model.labels, chosen_positive(model, positive)))


def _structure(
    model: Ensemble, findings: Findings, most_trees: int, most_branches: int, most_rules: int
) -> dict[str, Any]:
    roots = () if model.kind == "rules" else model.trees[:most_trees]
    found = replace(findings.tested or segments(model), model=model) if model.kind == "tree" else None
    rules = listed_rules(model) if model.kind == "rules" else []
    if found:
        rules = listed_segments(found, found.held_out_rates(findings.quality), most_rules)
    return {
        "model": model,
        "heading": heading(model),
        "adds_to": score_text(model) if model.is_additive else "",
        "drawings": [draw(model, root, most_branches // len(roots)) for root in roots],
        "importance": [(name, share) for name, share in importances(model) if share],
        "segments": found,
        "rules": rules[:most_rules],
        "all_rules": len(found.listed if found else rules),
    }


def _scoring_sql(model: Ensemble, to_sql: Callable[[str], str]) -> Markup | None:
    """All of it or nothing, as part of a query is of no use."""
    if model.size > _MOST_SQL_LEAVES or len(sql := to_sql("new_rows")) > _MOST_SQL_CHARACTERS:
        return None
    return escape(sql)


def _main_classes(quality: Evaluation) -> list[int]:
    """The places of the positive and the commonest classes, as many as have colours of their own."""
    order = sorted(range(len(quality.classes)), key=lambda c: (c != quality.focus, -sum(quality.matrix[c])))
    return sorted(order[: palette.DISTINCT])


def _figure(value: float, form: str = ".3f") -> str:
    return "undefined" if math.isnan(value) else format(value, form)


def _number(value: float) -> str:
    """Four digits, or all that come before the point."""
    return _figure(value, ",.0f" if 1e3 <= abs(value) < 1e15 else ".4g")


def _render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(values)


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("sqlsplit.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    finalize=lambda value: printable(value) if type(value) is str else value,
)
_TEMPLATES.filters |= {"figure": _figure, "number": _number, "amount": amount}
_TEMPLATES.globals |= {"charts": charts, "palette": palette, "main_classes": _main_classes, "stops": stops}
