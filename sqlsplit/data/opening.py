"""Opens a source for learning: decides what the target is, and which columns are features."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from sqlsplit import feedback, limits
from sqlsplit.backends import Backend, Table
from sqlsplit.data.categories import list_categories
from sqlsplit.data.dataset import Dataset
from sqlsplit.data.keys import find_keys
from sqlsplit.data.labelled import aliases, labelled_rows
from sqlsplit.data.options import DataOptions, Roles, assign_roles, check_names, role_names
from sqlsplit.data.profile import near_twins, profile_categories, profile_ordered
from sqlsplit.data.target import check_classes, measure_scale, stated_task, task_by_values
from sqlsplit.errors import DataError, ParameterError, listing
from sqlsplit.io.local import columns_named, connected
from sqlsplit.io.sources import Source, made_repeatable, open_source
from sqlsplit.schema.columns import Column, Feature
from sqlsplit.schema.names import find_all, names_of
from sqlsplit.sql import commas


@contextmanager
def open_dataset(
    source: object,
    target: str,
    options: DataOptions,
    *,
    counted: bool = False,
    group_by: Sequence[str] = (),
    folds: str | None = None,
    stored_by: str = "",
) -> Iterator[Dataset]:
    """With `counted`, the read that finds the categories also counts them by class.

    The columns of `group_by` and `folds` are no features, and the text of the former is never read as numbers.
    `stored_by` names a learner that cannot do without scratch tables.
    """
    check_names(options, DataOptions)
    if folds:
        options = {**options, "exclude": [*names_of(options.get("exclude")), folds]}

    in_roles = columns_named(target, *role_names(options).values(), *group_by, folds)

    def to_download(columns: Sequence[Column]) -> set[Column]:
        chosen, _ = _choose(columns, (), assign_roles(columns, target, options), options, group_by)
        return {*chosen, *in_roles(columns)}

    with connected(source, options, to_download) as (backend, source):
        if stored_by and not backend.stores:
            raise ParameterError(
                f"{stored_by} needs scratch tables, which this connection cannot make. Pass local=True (--local) to "
                "bring the columns to this machine, or use CART or ID3, which need only SELECT."
            )
        feedback.progress("Reading", 0)
        kept_as_text = [target, options.get("group"), *group_by, *names_of(options.get("categorical"))]
        opened = open_source(backend, source, keep=True, categorical=kept_as_text)
        roles = assign_roles(opened.columns, target, options)
        chosen, unusable = _choose(opened.columns, opened.index, roles, options, group_by)
        categorical = find_all(opened.columns, options.get("categorical"), "categorical")
        for column in [roles.target, *chosen]:
            if column.ambiguity and column not in categorical:
                raise DataError(f"{column.ambiguity} If the values are categories, name the column in categorical.")

        used = {*chosen, *in_roles(opened.columns)}
        dataset, labelled = _labelled(backend, opened, roles, options, categorical, used)
        dataset = _profiled(dataset, labelled, chosen, categorical, counted and not dataset.is_regression)
        dataset.leave_out(unusable, "nested or binary values")
        dataset = _without_keys(dataset, labelled, categorical)
        _give_notices(dataset, opened)
        yield dataset


def _labelled(
    backend: Backend, source: Source, roles: Roles, options: DataOptions, categorical: set[Column], used: set[Column]
) -> tuple[Dataset, Table]:
    """The rows that have a label, as yet without features or classes."""
    task = stated_task(roles.target, options, declared_categorical=roles.target in categorical)
    source, names = made_repeatable(backend, source), aliases(source)
    labelled, totals = labelled_rows(backend, source, roles, names, used)
    target, scale = Feature(roles.target.name, roles.target.type, ordered=False), None
    if (task or task_by_values(backend, labelled, roles.target)) == "regression":
        columns = [
            "CAST(label AS DOUBLE) AS label, weight, copies",
            *["exposure"] * bool(roles.exposure),
            *names.values(),
        ]
        labelled = backend.define(f"SELECT {commas(columns)} FROM {labelled}", "labelled")
        target, scale = Feature(target.name, "DOUBLE", ordered=True), measure_scale(backend, labelled, target.name)
    dataset = Dataset(backend, roles, target, (), totals, names, options, f"SELECT * FROM {labelled}", scale=scale)
    return replace(dataset, missing_marks=tuple(source.missing_marks)), labelled


def _profiled(dataset: Dataset, rows: Table, chosen: list[Column], categorical: set[Column], counted: bool) -> Dataset:
    """With a field for each chosen column, and with the classes."""
    backend, names, target = dataset.backend, dataset.aliases, dataset.roles.target
    ordered = {column: names[column] for column in chosen if column.has_order and column not in categorical}
    others = {c: names[c] for c in [target] * (not dataset.is_regression) + chosen if c not in ordered}
    fields = profile_ordered(backend, str(rows), ordered, dataset.totals)
    if others:
        amounts = dataset.totals.amounts(dataset.roles)
        categories = list_categories(backend, rows, list(others.values()), amounts, by_label=counted)
        fields |= profile_categories(backend, categories, others)
        if counted:
            dataset = replace(dataset, category_counts=categories)
        else:
            categories.free()
    if label := fields.get(target):
        check_classes(target.name, label.distinct)
        dataset = replace(dataset, target=label.feature)
    return replace(dataset, fields=tuple(fields[column] for column in chosen))


def _without_keys(dataset: Dataset, rows: Table, categorical: set[Column]) -> Dataset:
    """Also without the columns that have too many categories. Those that the user named are an error."""
    automatic, declared = dataset.options.get("features") is None, {column.name for column in categorical}
    suspects = [field for field in dataset.fields if automatic and field.feature.name not in declared]
    keys = find_keys(dataset.backend, rows, suspects, dataset.totals)
    dataset = dataset.without(keys, "looks like a key; name it in features to use it")
    crowded = [field for field in dataset.fields if field.distinct > limits.CATEGORIES]
    if crowded and not automatic:
        raise DataError(
            f"{crowded[0].feature.name!r} has {crowded[0].distinct:,} categories, and the limit is "
            f"{limits.CATEGORIES:,}. Merge the rare ones, or leave the column out."
        )
    return dataset.without(crowded, f"more than {limits.CATEGORIES:,} categories")


def _give_notices(dataset: Dataset, source: Source) -> None:
    if numbers := [feature.name for feature in dataset.features if feature.name in source.from_text]:
        dataset.notice(
            f"Read the text in {listing(numbers)} as numbers. If the values are codes, name the column in categorical."
        )
    for feature in (dataset.target, *dataset.features):
        if twins := near_twins(feature):
            dataset.notice(
                f"{feature.name!r} has the values {listing(twins)}, which differ only in letter case, spacing "
                "or a final period. They count as different: mend them if they mean the same."
            )
    if dataset.classes == 1:
        name, [only] = dataset.target.name, dataset.target.values
        dataset.notice(f"The target {name!r} has only one class, {only!r}, so there is nothing to learn.")
    if dataset.totals.skipped:
        dataset.notice(dataset.totals.skipped_notice(dataset.roles))


def _choose(
    columns: Sequence[Column], index: Collection[str], roles: Roles, options: DataOptions, group_by: Sequence[str]
) -> tuple[list[Column], list[Column]]:
    """The candidate features in the source's order, and the columns that cannot be features."""
    excluded = find_all(columns, options.get("exclude"), "exclude") | find_all(columns, group_by, "group_by")
    if options.get("features") is None:
        wanted = (
            set(columns) - excluded - set(vars(roles).values()) - {column for column in columns if column.name in index}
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
