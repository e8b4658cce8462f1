"""Fills the templates. Every part has a limit, so that a page stays small however large the model."""

import math
from dataclasses import replace
from typing import Any

import jinja2
from markupsafe import Markup, escape

from sqlsplit.api.model import Model
from sqlsplit.evaluation.evaluation import Evaluation
from sqlsplit.learners.catalogue import learner_of
from sqlsplit.report import charts, palette
from sqlsplit.report.drawing import draw
from sqlsplit.report.findings import Findings, typical_size
from sqlsplit.report.rules import listed_rules
from sqlsplit.scoring.predict import positive_class
from sqlsplit.views.conditions import amount, printable
from sqlsplit.views.text import heading

_MOST_SQL_CHARACTERS = 1_000_000
_MOST_SQL_LEAVES = 20_000  # More would hardly fit, and are slow to write out only to be dropped.


def report_page(model: Model, findings: Findings, title: str | None, positive: object) -> str:
    classes = model.classes
    if positive is not None:
        model = Model(replace(model.ensemble, positive=positive_class(classes, positive)))
    return _render(
        "report.html",
        **_structure(model, most_trees=3, most_cards=600, most_rules=200),
        title=title or f"Predicting {model.target}",
        learner=repr(learner_of(model.ensemble)),
        positive=None if model.positive is None and len(classes) > 2 else positive_class(classes, model.positive),
        findings=findings,
        notices=list(dict.fromkeys([*model.notices, *findings.notices])),
        size=typical_size(model),
        importance=model.importance().query("importance > 0"),
        sql=_scoring_sql(model),
    )


def model_cell(model: Model) -> str:
    return _render("model.html", **_structure(model, most_trees=1, most_cards=150, most_rules=50))


def evaluation_cell(quality: Evaluation) -> str:
    return _render("evaluation.html", quality=quality)


def _structure(model: Model, most_trees: int, most_cards: int, most_rules: int) -> dict[str, Any]:
    whole = model.ensemble
    roots = () if whole.kind == "rules" else whole.trees[:most_trees]
    rules = listed_rules(whole)
    return {
        "model": model,
        "heading": heading(whole),
        "drawings": [draw(whole, root, most_cards // len(roots)) for root in roots],
        "rules": rules[:most_rules],
        "all_rules": len(rules),
    }


def _scoring_sql(model: Model) -> Markup | None:
    """All of it or nothing, as part of a query is of no use."""
    if model.n_leaves > _MOST_SQL_LEAVES or len(sql := model.to_sql("new_rows")) > _MOST_SQL_CHARACTERS:
        return None
    return escape(sql)


def _main_classes(quality: Evaluation) -> list[int]:
    """The places of the positive and the commonest classes, as many as have colours of their own."""
    order = sorted(range(len(quality.classes)), key=lambda c: (c != quality.focus, -sum(quality.matrix[c])))
    return sorted(order[: palette.DISTINCT])


def _figure(value: float, form: str = ".3f") -> str:
    return "undefined" if math.isnan(value) else format(value, form)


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
_TEMPLATES.filters |= {"figure": _figure, "amount": amount}
_TEMPLATES.globals |= {"charts": charts, "palette": palette, "main_classes": _main_classes}
