"""Every selection measure as SQL steps over a contingency table, for any number of classes.

The steps read `counts (feature, banded, part, label, weight, copies)`: a feature divides the rows into parts, and
`copies` is the number of rows in a part, spread over its labels in any way. Weights are on the scale where the average
row weighs 1. For a numeric target a part has one row, with the target's weighted `total` and its whole `variance`.

An ordered feature divides the rows twice: at its best threshold, and `banded`, into ranges of about equal size. The
bands show an effect that rises and falls. Only `adjusted_gain` looks at them, and takes the better division.
"""

import math
from collections.abc import Sequence

from sqlsplit.criteria.chance import chance_steps, search_luck
from sqlsplit.criteria.formula import Formula, Number
from sqlsplit.criteria.impurity import ENTROPY, GINI, Impurity
from sqlsplit.sql import Steps, commas, double

ALWAYS = ("conditional_entropy", "gain", "split_info", "gain_ratio", "gini", "adjusted_gain")
ON_REQUEST = ("mutual_information", "deviance", "chi2")
SCORES = ("entropy", *ALWAYS, *ON_REQUEST)
FOR_NUMBERS = ("gain", "adjusted_gain")
LOWEST_IS_BEST = ("conditional_entropy", "split_info", "gini")

_ROUNDING = 1e-12
_MOST_BANDS = 64


def band(upto: str, size: str, known: str) -> str:
    """The band of a value's middle row, where it has `size` of the `known` rows and `upto` are no greater."""
    return f"floor(least({_MOST_BANDS}, floor(sqrt({known}))) * (2 * {upto} - {size}) / (2 * {known}))"


def has_band_edge(upto: str, size: str, known: str) -> str:
    """Whether the values of a bin may lie in several bands."""
    return f"{band(upto, '0', known)} > {band(upto, f'2 * {size}', known)}"


def loss_sql(impurity: Impurity, weight: str) -> Number:
    """An aggregate: the loss of a set of rows, from one row for each of its classes."""
    return impurity.combine(Formula(f"sum({weight})"), Formula(f"sum({impurity.term(Formula(weight))})"))


def impurity_sql(impurity: Impurity, weight: str) -> str:
    """The same divided by the weight: the entropy or Gini itself."""
    return or_zero(loss_sql(impurity, weight) / Formula(f"sum({weight})"))


def or_zero(value: Number) -> str:
    """Zero where only rounding makes it anything else."""
    return f"CASE WHEN {value} > {double(_ROUNDING)} THEN {value} ELSE 0e0 END"


def score_steps(groups: Sequence[str] = (), evenness: float = 1.0) -> Steps:
    """Steps that end in `scores`, with a row for each feature within each of the `groups` columns.

    They also read `searched (feature, cuts)`: for ordered features, how many thresholds the best was chosen from.
    """
    key = commas([*groups, "feature", "banded"])
    return {
        "classes": f"SELECT {key}, label, sum(weight) AS class_weight FROM counts GROUP BY {key}, label",
        "wholes": f"""
            SELECT {key}, sum(class_weight) AS whole, count(*) AS classes,
                {impurity_sql(ENTROPY, "class_weight")} AS entropy
            FROM classes GROUP BY {key}""",
        "parts": f"""
            SELECT {key}, sum(weight) AS part_weight, sum(copies) AS part_rows,
                {loss_sql(ENTROPY, "weight")} AS entropy_mass, {loss_sql(GINI, "weight")} AS gini_mass,
                sum(weight * weight / class_weight) / sum(weight) AS fit
            FROM counts JOIN classes USING ({key}, label) GROUP BY {key}, part""",
        "splits": f"""
            SELECT {key}, sum(part_rows) AS all_rows,
                {or_zero("sum(entropy_mass) / sum(part_weight)")} AS conditional_entropy,
                {impurity_sql(ENTROPY, "part_weight")} AS split_info,
                {or_zero("sum(gini_mass) / sum(part_weight)")} AS gini,
                {or_zero("sum(fit) - 1")} AS phi_squared
            FROM parts GROUP BY {key}""",
        "gains": f"SELECT *, {or_zero('entropy - conditional_entropy')} AS gain FROM splits JOIN wholes USING ({key})",
        **chance_steps(key),
        "divisions": f"""
            SELECT {key}, entropy, conditional_entropy, gain, split_info,
                CASE WHEN split_info > 0 THEN gain / split_info ELSE 0e0 END AS gain_ratio,
                gini,
                gain - least(entropy, (chance + {search_luck("coalesce(cuts, 0)", "classes")})
                    / (all_rows * {double(evenness * math.log(2))})) AS beyond_chance,
                gain * {double(math.log(2))} AS mutual_information,
                2 * whole * gain * {double(math.log(2))} AS deviance,
                whole * phi_squared AS chi2
            FROM gains JOIN chances USING ({key}) LEFT JOIN searched USING ({commas([*groups, "feature"])})""",
        "scores": _better_division(groups),
    }


def variance_steps(groups: Sequence[str] = (), evenness: float = 1.0) -> Steps:
    """The same for a numeric target. Shuffled, it would give each part but the first 1 / (rows - 1) of its variance."""
    feature = commas([*groups, "feature"])
    key = f"{feature}, banded"
    chance = f"(parts - 1 + 2 * {search_luck('coalesce(cuts, 0)', '2')}) / greatest(all_rows - 1, 1)"
    return {
        "means": f"""
            SELECT *, total / weight - sum(total) OVER division / sum(weight) OVER division AS excess
            FROM counts WINDOW division AS (PARTITION BY {key})""",
        "gains": f"""
            SELECT {key}, count(*) AS parts, sum(copies) AS all_rows,
                sum(weight * excess * excess) / nullif(sum(weight * variance), 0) AS share
            FROM means GROUP BY {key}""",
        "divisions": f"""
            SELECT {key}, least({or_zero("share")}, 1) AS gain,
                coalesce(share - least(1, {chance} / {double(evenness)}), 0) AS beyond_chance
            FROM gains LEFT JOIN searched USING ({feature})""",
        "scores": _better_division(groups),
    }


def _better_division(groups: Sequence[str]) -> str:
    return f"""
            SELECT * FROM (
                SELECT *, max(beyond_chance) OVER (PARTITION BY {commas([*groups, "feature"])}) AS adjusted_gain
                FROM divisions
            ) AS compared WHERE NOT banded"""
