"""ID3."""

from dataclasses import dataclass
from typing import ClassVar

from sqlsplit import checks
from sqlsplit.criteria.impurity import CRITERIA
from sqlsplit.data.dataset import Dataset
from sqlsplit.growth.layout import Rows
from sqlsplit.growth.search.rules import Rules
from sqlsplit.learners.base import Learner


@dataclass(frozen=True, kw_only=True, repr=False)
class ID3(Learner):
    """One branch for each category, two for a threshold, and one more for missing values. It does not prune."""

    criterion: str = "entropy"

    _only_counts: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.one_of("criterion", self.criterion, CRITERIA)

    def _criterion_name(self, dataset: Dataset) -> str:
        return self.criterion

    def _rules(self, dataset: Dataset, rows: Rows) -> Rules:
        return Rules("branch", ratio=self.criterion == "gain_ratio", by_value=True, min_leaf=self._min_leaf(dataset))
