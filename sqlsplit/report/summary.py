"""The few plain sentences that a report opens on."""

import math

from sqlsplit.evaluation.evaluation import Evaluation
from sqlsplit.evaluation.figures import Figures
from sqlsplit.evaluation.segments import Segments
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.report.findings import Findings
from sqlsplit.report.listing import class_of
from sqlsplit.views.wording import per_unit, percent, value_text

Importances = list[tuple[str, float]]

_TOP = 0.2
_LEAST_SHARE = 0.02
"""A smaller segment is too small to open on."""
_NO_SKILL = 0.03
_OVERFITS_FROM = 0.15
"""The share of its skill on the training rows that a model loses on held-out ones."""


def summary(model: Ensemble, findings: Findings, importance: Importances, segments: Segments | None) -> dict[str, str]:
    """Answers by their questions. Those that the findings cannot give are left out."""
    quality = findings.quality
    answers = {
        "What drives it?": _drivers(model, importance),
        "Which rows stand out?": _best(segments, quality) if segments else "",
        "How good is the model?": _skill(model, quality) if quality else f"It is not known. {findings.why_no_quality}",
        "Does it overfit?": _overfitting(model, quality, findings.training) if quality else "",
    }
    return {question: answer for question, answer in answers.items() if answer}


def _drivers(model: Ensemble, importance: Importances) -> str:
    if not importance:
        return f"The model found no feature that tells anything about {model.target.name}."
    (first, most), *others = importance[:3]
    rest = " and ".join(f"{name} ({share:.0%})" for name, share in others)
    ending = f", followed by {rest}." if rest else "."
    return f"{first} tells most about {model.target.name}, with {most:.0%} of what the model learned{ending}"


def _best(found: Segments, quality: Evaluation | None) -> str:
    """The best segment that is not tiny, and how much all those above the average hold."""
    model, held_out = found.model, found.held_out_rates(quality)
    place, best = next(((n, s) for n, s in enumerate(found.listed) if s.share >= _LEAST_SHARE), (0, found.listed[0]))
    if not best.conditions or best.lift <= 1:
        return ""
    value = value_text(model, best.rate)
    if model.is_regression:
        finding, whole = f"{model.target.name} averages {value}{per_unit(model)}", "the total"
    else:
        name = class_of(model, model.trees[0].nodes()[best.leaf])[1]
        finding, whole = f"{value} have {model.target.name} = {name}", "all such cases"
    text = f"Of the {best.rows:,.0f} {found.measured_on} where {best.text(3)}, {finding}"
    text += "." if math.isnan(best.lift) else f": {best.lift:.1f} times the average."
    if held_out and not math.isnan(held_out[place]):
        text += f" A check on held-out rows gives {value_text(model, held_out[place])}."
    above = [segment for segment in found.listed if segment.lift > 1]
    if len(above) > 1 and (model.is_regression or found.positive is not None):
        share = sum(segment.share for segment in above)
        text += f" The best {len(above)} segments hold {share:.0%} of the rows and {above[-1].capture:.0%} of {whole}."
    return text


def _skill(model: Ensemble, quality: Evaluation) -> str:
    rows = f"On {quality.holds_for or 'rows'} kept out of training"
    if math.isnan(skill := _skill_of(quality)):
        return f"It is not known, as the rows kept out of training do not differ in {quality.target}."
    if skill < _NO_SKILL:
        return f"{rows}, it does little or no better than chance."
    if quality.is_regression:
        return (
            f"{rows}, it explains {quality.r2:.0%} of the variation in {quality.target}, "
            f"and is off by {value_text(model, quality.mae)} on average."
        )
    if quality.focus is None:
        return (
            f"{rows}, it names the right class for {quality.accuracy:.0%}. "
            f"Always naming the commonest would be right for {quality.baseline_accuracy:.0%}."
        )
    top, overall = quality.observed(0, _TOP), quality.observed(0, 1)
    return (
        f"{rows}, {percent(top)} of the fifth that it ranks highest have {quality.target} = {quality.positive}, "
        f"against {percent(overall)} overall. "
        f"Acting on that fifth reaches {top * _TOP / overall:.0%} of all such cases."
    )


def _overfitting(model: Ensemble, quality: Evaluation, training: Figures | None) -> str:
    if model.kind not in ("tree", "rules"):
        return "Many trees fit their training rows closely by design, so quality is measured only on other rows."
    if not training or not _skill_of(training) >= _NO_SKILL or math.isnan(_skill_of(quality)):
        return ""
    name, seen, unseen = ("R²", training.r2, quality.r2) if model.is_regression else ("AUC", training.auc, quality.auc)
    both = f"Its {name} is {seen:.2f} on the training rows and {unseen:.2f} on held-out ones"
    if _skill_of(quality) < (1 - _OVERFITS_FROM) * _skill_of(training):
        return f"Yes. {both}, so expect less than the training figures on this page suggest."
    return f"Little or not at all. {both}."


def _skill_of(figures: Figures) -> float:
    """0 for chance, and 1 for perfect predictions."""
    return figures.r2 if figures.is_regression else 2 * figures.auc - 1
