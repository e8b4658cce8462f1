"""What follows when rows are not independent: for the learners, and for the figures that judge them."""

from dataclasses import replace

from sqlsplit.data.dataset import Dataset
from sqlsplit.features.calendars import calendars, find_drift
from sqlsplit.features.entities import find_entities
from sqlsplit.schema.columns import find


def cautious(dataset: Dataset) -> Dataset:
    """The dataset with the `group` and `time` that the table shows and the user did not name. Else the same object."""
    roles = dataset.roles
    for entity in [] if roles.group else find_entities(dataset)[:1]:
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
    """What certainly marks entities becomes the `group`. Their ids stay features only if the user asked for them."""
    entities = [entity for entity in find_entities(dataset) if entity.is_certain]
    if entities and not dataset.roles.group:
        dataset = replace(dataset, roles=replace(dataset.roles, group=entities[0].column))
    names = {entity.column.name for entity in entities if entity.is_id and dataset.options.get("features") is None}
    ids = [field for field in dataset.fields if field.feature.name in names]
    return dataset.without(ids, "looks like a repeating key; name it in features to use it")
