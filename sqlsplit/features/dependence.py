"""What follows when rows are not independent: for the learners, and for the figures that judge them."""

from dataclasses import replace

from sqlsplit.data.dataset import Dataset
from sqlsplit.features.clock import calendars, find_drift
from sqlsplit.features.entities import find_entity
from sqlsplit.schema.columns import find


def cautious(dataset: Dataset) -> Dataset:
    """The dataset with the `group` and `time` that the table shows and the user did not name. Else the same object."""
    roles = dataset.roles
    if entity := find_entity(dataset):
        roles = replace(roles, group=entity.column)
        dataset.notice(
            f"{entity.column.name!r} looks like a repeating key: rows that share it have like labels. They are held "
            "out together. Set group to another column, or to False, if that is wrong."
        )
    if dataset.options.get("time") is None and (drift := find_drift(calendars(dataset))):
        roles = replace(roles, time=find(dataset.aliases, drift.field.feature.name, "time"))
        dataset.notice(
            f"The target changes with {drift.field.feature.name!r}, so quality is measured on later rows. "
            "Set time to another column, or to False, if that is wrong."
        )
    return dataset if roles == dataset.roles else replace(dataset, roles=roles)


def without_identifier(dataset: Dataset) -> Dataset:
    """A repeating id becomes the `group`. It stays a feature only if the user asked for it, or it is a measurement."""
    entity = find_entity(dataset)
    if not entity or not entity.is_identifier:
        return dataset
    key = entity.column
    grouped = replace(dataset, roles=replace(dataset.roles, group=key))
    fields = [field for field in dataset.fields if field.feature.name == key.name]
    if not fields or dataset.options.get("features") is not None or (key.is_number and not dataset.is_whole(fields[0])):
        return grouped
    if not dataset.is_part:
        dataset.notice(f"Left out {key.name!r}: looks like a repeating key; name it in features to use it.")
    return grouped.without(fields)
