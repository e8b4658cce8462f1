"""ID3."""

from dataclasses import dataclass

from sqlsplit import checks
from sqlsplit.criteria.impurity import CRITERIA
from sqlsplit.data.dataset import Dataset
from sqlsplit.learners.base import Learner
from sqlsplit.splits.rules import Rules


@dataclass(frozen=True, kw_only=True, repr=False)
class ID3(Learner):
    """One branch for each category, two for a threshold, and one more for missing values. It does not prune."""

    criterion: str = "entropy"

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.one_of("criterion", self.criterion, CRITERIA)

    def split_rules(self, dataset: Dataset) -> Rules:
        ratio = self.criterion == "gain_ratio"
        return Rules(CRITERIA[self.criterion], "branch", ratio, by_value=True, min_leaf=self._min_leaf(dataset))
