"""Steps that choose a tree's features, and turn the table into numbers: a row for each of its cells."""

from sqlsplit.data import keys
from sqlsplit.features.many_valued import FEW_VALUES
from sqlsplit.features.out_of_fold import FEWEST_ROWS
from sqlsplit.macros.counting import features_step, keeps_categories
from sqlsplit.macros.dialect import IS_NUMBER, SOURCE, Dialect
from sqlsplit.macros.target import target_steps
from sqlsplit.macros.thresholds import BIN, SAMPLE, centre_steps
from sqlsplit.macros.tree.options import FAULTS, MAX_BINS, PRUNES
from sqlsplit.sql import Steps

RARE = "0.5e0"
"""The position that the rare categories of a many-valued column share, so that none is learned by heart."""
_SPELLING = "coalesce(exact, CAST(number AS VARCHAR))"


def coding_steps(dialect: Dialect) -> Steps:
    """They end in `examples (id, stratum, y)` and `cells (id, feature, bin, position)`.

    A class is its own stratum, and its `y` too. A position is a number itself, or else the place of a category, or
    of a value that a double cannot hold, among the feature's `codes`. Each code has a bin to itself.
    """
    target = target_steps(dialect, segment="false")
    nested = {"family IS NULL": "'The target ' || name || ' is ' || type || '. Unnest or cast it.'"}
    return {
        **SOURCE,
        **dialect.reading_steps(),
        **{name: target[name] for name in ("target_values", "target")},
        "checks": f"""
            SELECT passed AND (SELECT {dialect.checked(FAULTS | nested)} FROM described WHERE is_target) AS passed,
                is_regression
            FROM ({target["checks"]}) AS of_target""",
        "features": features_step(dialect, "split on"),
        "classes": """
            SELECT label, CAST(row_number() OVER (ORDER BY number, label) - 1 AS INT) AS stratum
            FROM target_values WHERE (SELECT passed AND NOT is_regression FROM checks)""",
        "examples": """
            SELECT sqlsplit_segment AS id, coalesce(stratum, 0) AS stratum, coalesce(stratum, sqlsplit_number) AS y
            FROM (SELECT sqlsplit_segment, sqlsplit_label AS label, sqlsplit_number FROM sqlsplit_rows) AS labelled
            LEFT JOIN classes USING (label) WHERE (SELECT passed FROM checks)""",
        "raw_cells": dialect.cells(),
        **_survey_steps(dialect),
        **_keeping_steps(dialect),
        **_bin_steps(dialect),
        "codes": f"""
            SELECT feature, spelling, number, exact,
                CASE WHEN {PRUNES} AND NOT ordered AND different > {FEW_VALUES} AND size < {FEWEST_ROWS} THEN {RARE}
                    ELSE row_number() OVER (PARTITION BY feature ORDER BY {dialect.in_order("number", "exact")})
                END AS position
            FROM listed JOIN kept USING (feature) WHERE is_coded""",
        "readings": dialect.small(
            ["feature", "is_coded", "centre", "spread", "ln_spread", "fineness"],
            "kept LEFT JOIN centres USING (feature)",
        ),
        "code_list": dialect.small(["feature", "spelling", "position"], "codes"),
        # Each kind of feature has its own read, as a needless look-up costs more than unnesting the rows again.
        "cells": f"""
            SELECT id, CAST(feature AS SMALLINT) AS feature, CAST(floor(position) AS INT) AS bin, position
            FROM (
                SELECT id, feature, {_SPELLING} AS spelling FROM raw_cells JOIN readings USING (feature) WHERE is_coded
            ) AS spelt LEFT JOIN code_list USING (feature, spelling)
            UNION ALL SELECT id, CAST(feature AS SMALLINT), CAST(bin AS INT), number
            FROM (
                SELECT id, feature, number, {BIN} AS narrow_bin
                FROM raw_cells JOIN readings USING (feature) WHERE NOT is_coded
            ) AS measured LEFT JOIN bin_list USING (feature, narrow_bin)""",
    }


def _survey_steps(dialect: Dialect) -> Steps:
    """`listed` counts the values of the features that need codes, and a slice of each that may be a key."""
    suspect = f"may_be_key AND {IS_NUMBER} AND is_whole"
    return {
        "figures": f"""
            SELECT feature, greatest(count(number), count(exact)) AS known, count(exact) > 0 AS is_coded,
                bool_and({keys.is_whole("number")}) AS is_whole, min(number) AS lowest, max(number) AS highest
            FROM raw_cells GROUP BY feature""",
        "surveyed": f"""
            SELECT *,
                CASE WHEN {suspect} THEN is_named OR {keys.has_room("lowest", "highest", "known")} END AS is_suspect
            FROM features JOIN figures USING (feature) WHERE ordered IS NOT NULL""",
        "survey": dialect.small(["feature", "known", "is_coded"], "surveyed WHERE is_coded OR is_suspect"),
        "listed": f"""
            SELECT feature, {_SPELLING} AS spelling, number, exact, size FROM (
                SELECT feature, number, exact, count(*) AS size FROM raw_cells JOIN survey USING (feature)
                WHERE CASE WHEN is_coded THEN true ELSE {keys.in_slice("number", "known")} END
                GROUP BY feature, number, exact
            ) AS counted WHERE number IS NOT NULL OR exact IS NOT NULL""",
    }


def _keeping_steps(dialect: Dialect) -> Steps:
    """Pruning also leaves out ids and e-mail addresses that repeat, as they single out a person."""
    suspects = "SELECT feature, is_named, number, size FROM listed JOIN surveyed USING (feature) WHERE is_suspect"
    return {
        "numeric_keys": keys.numeric_keys(suspects, "feature"),
        "variety": """
            SELECT feature, count(*) AS different, count(*) FILTER (WHERE exact LIKE '%_@_%._%') AS addresses
            FROM listed GROUP BY feature""",
        "kept": f"""
            SELECT feature, name, type, family, ordered, is_coded, is_whole, different
            FROM surveyed LEFT JOIN variety USING (feature)
            WHERE CASE WHEN ordered THEN feature NOT IN (SELECT feature FROM numeric_keys)
                    ELSE {keeps_categories(dialect)} END
                AND ({PRUNES} AND may_be_key
                    AND (is_named AND different >= {keys.ENOUGH_ROWS} OR addresses > {FEW_VALUES})) IS NOT TRUE""",
    }


def _bin_steps(dialect: Dialect) -> Steps:
    """Narrow bins, which cost only arithmetic, are merged into bins of about equal size.

    Without `max_bins` they change only the speed, so a sample of the rows will do to place them.
    """
    numbers = "SELECT feature, number FROM raw_cells WHERE number IS NOT NULL"
    sample = f"{numbers} AND ($max_bins IS NOT NULL OR id <= {SAMPLE})"
    bins = f"coalesce({MAX_BINS}, (SELECT sqrt(sum(weight)) FROM target_values))"
    return {
        **centre_steps(dialect, sample, f"4 * {bins} + 256"),
        "narrow_bins": f"""
            SELECT feature, {BIN} AS narrow_bin, count(*) AS size
            FROM ({numbers}) AS known JOIN centres USING (feature) GROUP BY 1, 2""",
        "bins": f"""
            SELECT feature, narrow_bin, CASE WHEN count(*) OVER whole <= {bins} THEN row_number() OVER in_order
                ELSE floor((sum(size) OVER in_order - size / 2e0) * {bins} / sum(size) OVER whole) END AS bin
            FROM narrow_bins WINDOW whole AS (PARTITION BY feature), in_order AS (whole ORDER BY narrow_bin)""",
        "bin_list": dialect.small(["feature", "narrow_bin", "bin"], "bins"),
    }
