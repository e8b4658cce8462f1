"""The test at a node."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Split:
    """With neither a threshold nor groups, every known value takes branch 0."""

    feature: int
    threshold: float | str | None = None
    """Values up to it take branch 0, and greater ones branch 1. Text is a value of the feature's own type."""
    groups: tuple[tuple[str, ...], ...] = ()
    """The categories that take each branch."""
    missing: int | None = None
    """The branch that missing values took in training. None if there were none, or they were spread."""

    @property
    def known_branches(self) -> int:
        """How many branches known values can take. One more may follow, for missing values alone."""
        return len(self.groups) or (1 if self.threshold is None else 2)
