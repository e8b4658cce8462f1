"""The gain that a feature would have if it had nothing to do with the label, in nats times rows.

The textbook figure, half the degrees of freedom, is far off when parts hold only a few rows, and that is just when
it matters. So small parts get their exact expectation under the binomial distribution.
"""

from sqlsplit.sql import Steps, commas

_RARE = 10  # Below this expected count the exact sum is used,
_TERMS = 40  # and this many terms hold all of it that matters.

MANY_CUTS = 32
"""From this many thresholds on, a feature counts as having one for each row."""


def chance_steps(key: str) -> Steps:
    """From `parts`, `classes` and `gains` to `chances`."""
    cell = f"{key}, n, label"
    return {
        "sizes": f"SELECT {key}, part_rows AS n, count(*) AS alike FROM parts GROUP BY {key}, part_rows",
        "draws": f"""
            SELECT {cell}, alike, all_rows, class_weight / whole AS p,
                greatest(least(class_weight, whole - class_weight) / whole, 1e-300) AS q
            FROM sizes JOIN classes USING ({key}) JOIN gains USING ({key})""",
        # j counts the rarer outcome, and x the rows of the class.
        "outcomes": f"""
            SELECT {cell}, p, CASE WHEN p <= 0.5 THEN j ELSE n - j END AS x,
                j * ln(q) + (n - j) * ln(1 - q) + sum(CASE WHEN j > 0 THEN ln((n - j + 1) / j) ELSE 0e0 END)
                    OVER (PARTITION BY {cell} ORDER BY j) AS log_likelihood
            FROM draws JOIN (VALUES {commas(f"({j})" for j in range(_TERMS))}) AS terms (j) ON j <= n
            WHERE n * q < {_RARE}""",
        "expectations": f"""
            SELECT {cell}, sum(exp(greatest(log_likelihood, -700)) * x * ln(greatest(x, 1) / (n * p))) AS exact
            FROM outcomes GROUP BY {cell}""",
        # The last factor allows for the class shares being those of these very rows.
        "chances": f"""
            SELECT {key},
                sum(alike * coalesce(exact, (1 - p) / 2) * (all_rows - n) / greatest(all_rows - 1, 1)) AS chance
            FROM draws LEFT JOIN expectations USING ({cell}) GROUP BY {key}""",
    }


def search_luck(cuts: str, classes: str) -> str:
    """What taking the best of many thresholds adds. It grows as the log of the log of their number."""
    tried = f"CASE WHEN {cuts} < {MANY_CUTS} THEN greatest({cuts}, 1) ELSE all_rows END"
    return f"1.3e0 * ln(1 + ln({tried})) * power({classes} - 1, 0.35e0)"
