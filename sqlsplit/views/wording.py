"""Numbers, categories and classes as people read them."""

import math

from sqlsplit.model.ensemble import Ensemble
from sqlsplit.schema.columns import Feature


def figure(value: float | str) -> str:
    """A threshold to six digits, but never so few that its units would be rounded."""
    if isinstance(value, str):
        return value
    return f"{value:.{max(6, len(f'{abs(value):.0f}') + 1) if abs(value) < 1e15 else 6}g}"


def amount(number: float, noun: str, plural: str = "") -> str:
    digits = f"{number:,.1f}".removesuffix(".0")
    return f"{digits} {noun if digits == '1' else plural or noun + 's'}"


def category(feature: Feature, name: str) -> str:
    """Quoted where it would otherwise be invisible, or run into its neighbours."""
    if name in feature.named_values:
        return feature.named_values[name]
    return name if name and name == name.strip() and "," not in name else f'"{name}"'


def percent(share: float) -> str:
    """To one decimal. Close to 0% or 100% it has more, so that a rare event does not read as never."""
    gap = 100 * min(share, 1 - share)
    decimals = 1 - math.floor(math.log10(gap)) if 1e-7 < gap < 0.1 else 1
    return f"{100 * share:.{decimals}f}".rstrip("0").removesuffix(".") + "%"


def quantity(model: Ensemble, value: float) -> str:
    """A value of a numeric target to four digits, or to more if the target varies little beside its size."""
    size = min(abs(value), 10 * math.sqrt(model.trees[0].variance) or math.inf)
    if not 1e-4 <= size < 1e15:
        return f"{value:.4g}"
    digits = f"{value:,.{max(3 - math.floor(math.log10(size)), 0)}f}"
    return digits.rstrip("0").removesuffix(".") if "." in digits else digits


def class_name(model: Ensemble, place: int) -> str:
    return category(model.target, model.target.categories[place])


def per_unit(model: Ensemble) -> str:
    """What follows the target's name where the model's figures are rates."""
    return f" per unit of {model.roles['exposure']}" if "exposure" in model.roles else ""


def value_text(model: Ensemble, value: float) -> str:
    """A value of a numeric target, or a class's share."""
    return "–" if math.isnan(value) else quantity(model, value) if model.is_regression else percent(value)
