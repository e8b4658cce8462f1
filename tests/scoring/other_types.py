"""Columns whose type differs between training and scoring, for every interface to be tried on.

In training the first value has the label a and the second b. The scored values either mean the same, or are refused.
"""

from dataclasses import dataclass
from functools import cache

import duckdb

import sqlsplit


@dataclass(frozen=True)
class Case:
    trained_as: str
    trained: tuple[str, ...]
    scored_as: str
    scored: tuple[str | None, ...] = ()
    """By default the same spellings as in training."""
    categorical: bool = True
    expected: str | None = "ab"
    """The predictions, or None for a refusal. A missing value or a new category is predicted as b."""

    def rows(self):
        """A DuckDB query for the rows to score."""
        listed = ", ".join(
            f"({place}, {'NULL' if value is None else repr(value)}, '{label}')"
            for place, (value, label) in enumerate(
                zip(self.scored or self.trained, self.expected or "ab", strict=False)
            )
        )
        return f"SELECT id, CAST(x AS {self.scored_as}) AS x, y FROM (VALUES {listed}) AS given (id, x, y)"

    @cache  # noqa: B019 (The cases live as long as the tests do.)
    def model(self):
        """C4.5 puts its threshold on the first value itself, where a rounding error would show."""
        listed = ", ".join(
            f"({value!r}, '{'ab'[min(place, 1)]}', {4 + place})" for place, value in enumerate(self.trained)
        )
        query = f"SELECT CAST(x AS {self.trained_as}) AS x, y FROM (VALUES {listed}) AS v (x, y, n), range(n)"
        learner = sqlsplit.CART(prune=None) if self.categorical else sqlsplit.C45()
        return learner.fit(duckdb.connect().sql(query), "y", features=["x"], categorical=["x"] * self.categorical)


def thresholds(*arguments, **options):
    return Case(*arguments, categorical=False, **options)


THIRDS = ("0.3333333333333333", "0.6666666666666666")
DAYS = ("2024-03-01", "2024-03-02")
MOMENTS = ("2024-03-31 02:30:00", "2024-03-31 02:45:00")  # Paris has no such time of day.
ZONED = ("2024-03-01 10:00:00+00", "2024-03-01 12:00:00+00")
CASES = {
    "words_as_booleans": Case("TEXT", ("Yes", "No"), "BOOLEAN"),
    "numerals_as_doubles": Case("TEXT", ("1", "2"), "DOUBLE", ("1", "2", "nan", "3"), expected="abbb"),
    "numerals_as_floats": Case("TEXT", ("0.1", "0.2"), "FLOAT"),
    "numerals_as_decimals": Case("TEXT", ("1.5", "2"), "DECIMAL(4,2)"),
    "bands_as_integers": Case("TEXT", ("1", "2", "3+"), "INTEGER", ("1", "2")),
    "a_band_as_an_integer": Case("TEXT", ("1", "2", "3+"), "INTEGER", ("1", "4"), expected=None),
    "codes_as_integers": Case("TEXT", ("01", "02"), "INTEGER", expected=None),
    "two_spellings_of_a_number": Case("TEXT", ("1.1", "1.10"), "DOUBLE", expected=None),
    "words_as_integers": Case("TEXT", ("low", "high"), "INTEGER", ("1", "2"), expected=None),
    "iso_text_as_dates": Case("TEXT", DAYS, "DATE"),
    "iso_text_as_timestamps": Case("TEXT", DAYS, "TIMESTAMP"),
    "iso_text_as_zoned": Case("TEXT", DAYS, "TIMESTAMPTZ", ZONED, expected=None),
    "only_missing_values": Case("TEXT", ("low", "high"), "INTEGER", (None, None), expected="bb"),
    "booleans_as_words": Case("BOOLEAN", ("true", "false"), "TEXT", ("Yes", " no")),
    "booleans_as_other_words": Case("BOOLEAN", ("true", "false"), "TEXT", ("oui", "non"), expected=None),
    "booleans_as_doubles": Case("BOOLEAN", ("true", "false"), "DOUBLE", ("1", "0", "nan"), expected="abb"),
    "booleans_as_counts": Case("BOOLEAN", ("true", "false"), "INTEGER", ("2", "0"), expected=None),
    "integers_as_fractions": Case("INTEGER", (*"234567891", "10"), "DOUBLE", ("2", "1.5"), expected="ab"),
    "integers_as_text": Case("BIGINT", (str(2**53), str(2**53 + 1)), "TEXT"),
    "large_integers_as_doubles": Case("BIGINT", (str(2**53), str(2**53 + 1)), "DOUBLE", expected=None),
    "levels_as_booleans": Case("INTEGER", ("1", "2"), "BOOLEAN", ("true", "false"), expected=None),
    "decimals_as_doubles": Case("DECIMAL(3,1)", ("0.1", "0.2"), "DOUBLE", ("0.1", "0.14", "500"), expected="abb"),
    "decimals_as_longer_decimals": Case("DECIMAL(3,1)", ("0.1", "0.2"), "DECIMAL(9,4)", ("0.1", "0.1004")),
    "long_decimals_as_text": Case("DECIMAL(20,2)", ("0.10", "0.20"), "TEXT", (".1", "0.2")),
    "double_categories_as_floats": Case("DOUBLE", THIRDS, "FLOAT"),
    "float_categories_as_doubles": Case("FLOAT", THIRDS, "DOUBLE"),
    "doubles_as_floats": thresholds("DOUBLE", ("0.1", "0.10000001"), "FLOAT"),
    "negative_doubles_as_floats": thresholds("DOUBLE", ("-0.7", "0"), "FLOAT"),
    "floats_as_doubles": thresholds("FLOAT", ("0.7", "0.8"), "DOUBLE", ("0.7", "1e300", "1e-300"), expected="aba"),
    "floats_as_text": thresholds("FLOAT", ("0.7", "0.8"), "TEXT"),
    "counts_as_text": thresholds("INTEGER", ("1", "2"), "TEXT", ("1.0", "1.4")),
    "counts_as_words": thresholds("INTEGER", ("1", "2"), "TEXT", ("1", "two"), expected=None),
    "flags_as_booleans": thresholds("INTEGER", ("0", "1"), "BOOLEAN"),
    "ages_as_booleans": thresholds("INTEGER", ("20", "60"), "BOOLEAN", ("false", "true"), expected=None),
    "numbers_as_dates": thresholds("INTEGER", ("20240301", "20240302"), "DATE", DAYS, expected=None),
    "dates_as_text": thresholds("DATE", DAYS, "TEXT"),
    "dates_as_local_text": thresholds("DATE", DAYS, "TEXT", ("03/01/2024", "03/02/2024"), expected=None),
    "dates_as_timestamps": thresholds("DATE", DAYS, "TIMESTAMP", ("2024-03-01 23:00:00", DAYS[1])),
    "timestamps_as_dates": thresholds("TIMESTAMP", DAYS, "DATE"),
    "timestamps_as_text": thresholds("TIMESTAMP", MOMENTS, "TEXT"),
    "seconds_as_microseconds": thresholds("TIMESTAMP_S", DAYS, "TIMESTAMP", (DAYS[0], "2024-03-01 00:00:00.2")),
    "timestamps_as_zoned": thresholds("TIMESTAMP", MOMENTS, "TIMESTAMPTZ", ZONED, expected=None),
    "timestamps_as_zoned_text": thresholds("TIMESTAMP", MOMENTS, "TEXT", ZONED, expected=None),
    "zoned_as_timestamps": thresholds("TIMESTAMPTZ", ZONED, "TIMESTAMP", MOMENTS, expected=None),
    "zoned_as_text": thresholds("TIMESTAMPTZ", ZONED, "TEXT", ("2024-03-01T19:00:00+09:00", ZONED[1])),
    "zoned_as_plain_text": thresholds("TIMESTAMPTZ", ZONED, "TEXT", MOMENTS, expected=None),
}
NOT_ON_SPARK = {
    "times_as_text": thresholds("TIME", ("09:00:00", "17:30:00"), "TEXT"),
    "times_as_intervals": thresholds("TIME", ("09:00:00", "17:30:00"), "INTERVAL", expected=None),
    "intervals_as_text": thresholds("INTERVAL", ("1 day", "2 days"), "TEXT", ("24 hours", "1 day 00:00:01")),
    "equal_intervals": Case("INTERVAL", ("1 day", "2 days"), "INTERVAL", ("24 hours", "48 hours")),
}
