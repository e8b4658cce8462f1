"""Opens a source for learning: decides which columns are features, and of what kind."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from sqlsplit import feedback, limits
from sqlsplit.backends import Backend, Dialect, Table, connect
from sqlsplit.data.categories import list_categories
from sqlsplit.data.keys import find_keys
from sqlsplit.data.labelled import Totals, aliases, labelled_rows
from sqlsplit.data.options import DataOptions, Roles, assign_roles, check_names
from sqlsplit.data.profile import Field, near_twins, profile_categories, profile_ordered
from sqlsplit.data.target import Scale, check_classes, measure_scale, stated_task, task_by_values
from sqlsplit.errors import DataError, ParameterError, listing
from sqlsplit.io.sources import Source, kept, open_source
from sqlsplit.schema.columns import Column, Feature
from sqlsplit.schema.names import find_all, names_of
from sqlsplit.schema.numbers import rank_number, value_at
from sqlsplit.sql import Expr, commas, named, sql


@dataclass(frozen=True)
class Dataset:
    backend: Backend
    roles: Roles
    target: Feature
    """Its categories are the classes. A numeric target is ordered, and has none."""
    fields: tuple[Field, ...]
    totals: Totals
    aliases: Mapping[Column, str]
    options: DataOptions
    rows: str
    """A query for the rows: `label`, `weight`, `copies` (the frequency), and each column under its alias."""
    category_counts: Table | None = None
    """The rows of each category and label, if they were counted while the categories were listed."""
    scale: Scale | None = None
    """Of a numeric target."""
    positive: int | None = None
    """The place of the class that the user called positive."""
    notices: list[str] = field(default_factory=list)
    findings: dict[type, Any] = field(default_factory=dict)
    """By its type, what a search of all the rows found. Like the notices, it is shared with their parts."""
    is_part: bool = False
    """Whether the rows are a fold or a sample of those that the user gave."""
    original: "Dataset | None" = None
    """Where the features have been prepared for learning: the rows as a model reads them."""
    roots: tuple[Totals, ...] = ()
    """Where the rows are several parts, each for a tree of its own: the totals of each."""

    @property
    def features(self) -> tuple[Feature, ...]:
        return tuple(found.feature for found in self.fields)

    @property
    def is_regression(self) -> bool:
        return self.target.ordered

    @property
    def label(self) -> Expr:
        """A row's label as a number: its class's place from 0, or the numeric target itself."""
        if self.is_regression:
            return sql("label")
        return sql("$place - 1", place=place_of(self.target, "label", self.backend.dialect))

    @property
    def classes(self) -> int:
        return len(self.target.categories)

    @property
    def positive_label(self) -> object:
        return None if self.positive is None else self.target.values[self.positive]

    @property
    def largest(self) -> Totals:
        """Of the rows that any one tree learns from."""
        return max(self.roots, key=lambda totals: totals.rows, default=self.totals)

    def notice(self, message: str) -> None:
        if message not in self.notices:
            self.notices.append(message)
            feedback.notice(message)

    def with_rows(self, rows: str) -> "Dataset":
        """The same columns over other rows, such as a part of these."""
        [(records, total)] = self.backend.fetch(f"SELECT count(*), sum(copies) FROM ({rows}) AS chosen")
        totals = replace(self.totals, records=records, rows=total or 0)
        return replace(self, rows=rows, totals=totals, category_counts=None, is_part=True)

    def without(self, fields: Sequence[Field]) -> "Dataset":
        """Without these fields, unless they are all that it has."""
        return replace(self, fields=tuple(field for field in self.fields if field not in fields) or self.fields)

    def is_whole(self, field: Field) -> bool:
        fractions = f"SELECT 1 FROM ({self.rows}) AS chosen WHERE {field.alias} <> floor({field.alias}) LIMIT 1"
        return field.feature.family == "integer" or not self.backend.fetch(fractions)

    def without_groups(self) -> "Dataset":
        """The same rows, taken as independent of each other and of time."""
        return replace(self, roles=replace(self.roles, group=None, time=None), options={**self.options, "group": False})

    def in_numbers(self, *carried: str) -> Table:
        """A view of the rows in numbers: the root `node`, the `label`, and feature i as `x<i>`.

        A category is its place from 1, and a missing value is NULL.
        """
        values = [named(self._number(found), f"x{index}") for index, found in enumerate(self.fields)]
        node = "node" if self.roots else "0 AS node"
        columns = commas([node, "$label AS label", "weight", "copies", *carried, "$numbers"])
        template = f"SELECT {columns} FROM ({self.rows}) AS chosen"
        return self.backend.define(sql(template, label=self.label, numbers=values), "numbers")

    def values_at(self, index: int, thresholds: set[float]) -> dict[float, float | str]:
        """Thresholds on `x<index>` as values of the feature itself."""
        found = self.fields[index]
        if found.stands_for:
            return {threshold: found.thresholds[int(threshold)] for threshold in thresholds}
        if not found.ranked:
            return {threshold: value_at(found.feature, threshold) for threshold in thresholds}
        ranks = f"SELECT {rank_number(found.alias)} AS place, {found.alias} FROM ({self.rows}) AS chosen"
        wanted = commas(map(int, thresholds))
        query = f"SELECT DISTINCT place, CAST({found.alias} AS TEXT) FROM ({ranks}) AS ranks WHERE place IN ({wanted})"
        values = self.backend.fetch_pairs(query)
        return {threshold: values[int(threshold)] for threshold in thresholds}

    def _number(self, found: Field) -> Expr:
        if not found.feature.ordered:
            return place_of(found.feature, found.alias, self.backend.dialect)
        return sql(found.number)


def place_of(feature: Feature, alias: str, dialect: Dialect) -> Expr:
    return dialect.known_place(sql(alias), feature.literals)


@contextmanager
def open_dataset(source: object, target: str, options: DataOptions, *, counted: bool = False) -> Iterator[Dataset]:
    """With `counted`, the read that finds the categories also counts them by label."""
    check_names(options, DataOptions)
    with connect(options.get("con"), source) as backend:
        feedback.progress("Reading", 0)
        yield _describe(backend, source, target, options, counted)


def _describe(backend: Backend, given: object, target: str, options: DataOptions, counted: bool) -> Dataset:
    kept_as_text = [target, options.get("group"), *names_of(options.get("categorical"))]
    source = open_source(backend, given, keep=True, categorical=kept_as_text)
    roles = assign_roles(source.columns, target, options)
    chosen, unusable = _choose(source, roles, options)
    categorical = find_all(source.columns, options.get("categorical"), "categorical")
    for column in [roles.target, *chosen]:
        if column.doubt and column not in categorical:
            raise DataError(f"{column.doubt} If the values are categories, name the column in categorical.")
    task = stated_task(roles.target, options, declared_categorical=roles.target in categorical)
    source = kept(backend, source)
    names = aliases(source)
    labelled, totals = labelled_rows(backend, source, roles, names)
    is_regression = (task or task_by_values(backend, labelled, roles.target)) == "regression"
    if is_regression:
        columns = [
            "CAST(label AS DOUBLE) AS label, weight, copies",
            *["exposure"] * bool(roles.exposure),
            *names.values(),
        ]
        labelled = backend.define(f"SELECT {commas(columns)} FROM {labelled}", "labelled")

    ordered = {column: names[column] for column in chosen if column.has_order and column not in categorical}
    others = {
        column: names[column] for column in [roles.target] * (not is_regression) + chosen if column not in ordered
    }
    fields, counted = profile_ordered(backend, str(labelled), ordered, totals), counted and not is_regression
    if others:
        categories = list_categories(backend, labelled, list(others.values()), totals.amounts(roles), by_label=counted)
        fields |= profile_categories(backend, categories, others)
        if not counted:
            categories.free()
    if is_regression:
        scale = measure_scale(backend, labelled, roles.target.name)
        label = Field(Feature(roles.target.name, "DOUBLE", ordered=True), "label", may_be_missing=False)
    else:
        scale, label = None, fields.pop(roles.target)
        check_classes(roles.target.name, label.distinct)

    automatic = options.get("features") is None
    suspects = find_keys(backend, labelled, [fields[c] for c in chosen if automatic and c not in categorical], totals)
    keys = [c for c in chosen if fields[c] in suspects]
    crowded = [c for c in chosen if c not in keys and fields[c].distinct > limits.CATEGORIES]
    if crowded and not automatic:
        raise DataError(
            f"{crowded[0].name!r} has {fields[crowded[0]].distinct:,} categories, and the limit is "
            f"{limits.CATEGORIES:,}. Merge the rare ones, or leave the column out."
        )
    usable = tuple(fields[column] for column in chosen if column not in keys + crowded)
    rows, counts = f"SELECT * FROM {labelled}", categories if counted else None
    dataset = Dataset(backend, roles, label.feature, usable, totals, names, options, rows, counts, scale)
    if numbers := [found.feature.name for found in usable if found.feature.name in source.from_text]:
        dataset.notice(
            f"Read the text in {listing(numbers)} as numbers. If the values are codes, name the column in categorical."
        )
    for left_out, reason in (
        (unusable, "nested or binary values"),
        (keys, "looks like a key; name it in features to use it"),
        (crowded, f"more than {limits.CATEGORIES:,} categories"),
    ):
        if left_out:
            dataset.notice(f"Left out {listing((column.name for column in left_out), most=50)}: {reason}.")
    for found in (label, *usable):
        if twins := near_twins(found.feature):
            dataset.notice(
                f"{found.feature.name!r} has the values {listing(twins)}, which differ only in letter case, spacing "
                "or a final period. They count as different: mend them if they mean the same."
            )
    if label.distinct == 1:
        [only] = label.feature.values
        dataset.notice(f"The target {roles.target.name!r} has only one class, {only!r}, so there is nothing to learn.")
    if totals.skipped:
        dataset.notice(totals.skipped_notice(roles))
    if not usable:
        raise DataError(" ".join(["No column is left to learn from.", *dataset.notices]))
    return dataset


def _choose(source: Source, roles: Roles, options: DataOptions) -> tuple[list[Column], list[Column]]:
    """The candidate features in the source's order, and the columns that cannot be features."""
    columns = source.columns
    excluded = find_all(columns, options.get("exclude"), "exclude")
    if options.get("features") is None:
        wanted = (
            set(columns)
            - excluded
            - set(vars(roles).values())
            - {column for column in columns if column.name in source.index}
        )
    else:
        wanted = find_all(columns, options["features"], "features") - excluded
        if roles.target in wanted:
            raise ParameterError(f"The target {roles.target.name!r} cannot also be a feature.")
        for column in wanted:
            if not column.family:
                raise DataError(f"A tree cannot test {column.name!r}, which is {column.type}. Unnest or cast it.")
    if len(wanted) > limits.FEATURES:
        raise DataError(f"There are {len(wanted):,} features, and the limit is {limits.FEATURES:,}. Name fewer.")
    listed = [column for column in columns if column in wanted]
    return [column for column in listed if column.family], [column for column in listed if not column.family]
