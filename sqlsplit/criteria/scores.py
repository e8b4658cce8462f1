"""Every selection measure as SQL steps over a contingency table, for any number of classes.

The steps read `counts (feature, part, label, weight, copies)`: a feature divides the rows into parts, and `copies`
is the number of rows behind a weight. Weights are on the scale where the average row weighs 1.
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
LOWEST_IS_BEST = ("conditional_entropy", "split_info", "gini")

_ROUNDING = 1e-12


def mass_sql(impurity: Impurity, weight: str) -> Number:
    """An aggregate: the mass of a set of rows, from one row for each of its classes."""
    return impurity.combine(Formula(f"sum({weight})"), Formula(f"sum({impurity.term(Formula(weight))})"))


def impurity_sql(impurity: Impurity, weight: str) -> str:
    """The same divided by the weight: the entropy or Gini itself."""
    return or_zero(mass_sql(impurity, weight) / Formula(f"sum({weight})"))


def or_zero(value: Number) -> str:
    """Zero where only rounding makes it anything else."""
    return f"CASE WHEN {value} > {double(_ROUNDING)} THEN {value} ELSE 0e0 END"


def score_steps(groups: Sequence[str] = (), evenness: float = 1.0) -> Steps:
    """Steps that end in `scores`, with a row for each feature within each of the `groups` columns.

    They also read `searched (feature, cuts)`: for ordered features, how many thresholds the best was chosen from.
    """
    key = commas([*groups, "feature"])
    return {
        "classes": f"SELECT {key}, label, sum(weight) AS class_weight FROM counts GROUP BY {key}, label",
        "wholes": f"""
            SELECT {key}, sum(class_weight) AS whole, count(*) AS classes,
                {impurity_sql(ENTROPY, "class_weight")} AS entropy
            FROM classes GROUP BY {key}""",
        "parts": f"""
            SELECT {key}, sum(weight) AS part_weight, sum(copies) AS part_rows,
                {mass_sql(ENTROPY, "weight")} AS entropy_mass, {mass_sql(GINI, "weight")} AS gini_mass,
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
        "scores": f"""
            SELECT {key}, entropy, conditional_entropy, gain, split_info,
                CASE WHEN split_info > 0 THEN gain / split_info ELSE 0e0 END AS gain_ratio,
                gini,
                gain - least(entropy, (chance + {search_luck("coalesce(cuts, 0)", "classes")})
                    / (all_rows * {double(evenness * math.log(2))})) AS adjusted_gain,
                gain * {double(math.log(2))} AS mutual_information,
                2 * whole * gain * {double(math.log(2))} AS deviance,
                whole * phi_squared AS chi2
            FROM gains JOIN chances USING ({key}) LEFT JOIN searched USING ({key})""",
    }
