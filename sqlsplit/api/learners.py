"""The learners as users hold them: their parameters, and `fit`. The algorithms are in `sqlsplit.learners`."""

from typing import Unpack

from sqlsplit.api.model import Model
from sqlsplit.data.options import DataOptions
from sqlsplit.learners import base, c45, c50, cart, forest, gradient_boosting, id3
from sqlsplit.learners.base import open_training


class Learner(base.Learner):
    def fit(self, source: object, target: str, *, positive: object = None, **options: Unpack[DataOptions]) -> Model:
        """Learn to predict the column `target` of a table, file, relation or data frame.

        The model remembers the `positive` class, and the columns that the options name.
        """
        with open_training([self], source, target, options, positive) as dataset:
            fit = self._fit(dataset)
        return Model(fit.ensemble, fit.out_of_bag)


class CART(cart.CART, Learner):
    __doc__ = cart.CART.__doc__


class ID3(id3.ID3, Learner):
    __doc__ = id3.ID3.__doc__


class C45(c45.C45, Learner):
    __doc__ = c45.C45.__doc__


class C50(c50.C50, Learner):
    __doc__ = c50.C50.__doc__


class RandomForest(forest.RandomForest, Learner):
    __doc__ = forest.RandomForest.__doc__


class GradientBoosting(gradient_boosting.GradientBoosting, Learner):
    __doc__ = gradient_boosting.GradientBoosting.__doc__
