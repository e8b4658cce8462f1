"""Prints each learner's mean accuracy over the reference sets' own folds, beside the program that it follows."""

import logging
import sys
from statistics import fmean, geometric_mean

from sqlsplit import C45, C50, CART, RandomForest, cross_validate
from tests import reference

# For each: the learner, the other program, and where its accuracy and size stand in the reference results.
LEARNERS = {
    "cart": (CART(), "J48", ["j48", "cv_accuracy"], ["j48", "leaves"]),
    "c45": (C45(), "J48", ["j48", "cv_accuracy"], ["j48", "leaves"]),
    "c50": (C50(), "C5.0", ["c50", "cv_accuracy"], ["c50", "leaves"]),
    "rules": (C50(rules=True), "C5.0", ["c50", "rules_cv_accuracy"], ["c50", "rules"]),
    "boosted": (C50(trials=10), "C5.0", ["c50", "boosted_cv_accuracy"], None),
    "forest": (RandomForest(), "scikit-learn", ["forest_cv_accuracy"], None),
}


def theirs(keys):
    results = list(reference.EXPECTED.values())
    for key in keys:
        results = [result[key] for result in results]
    return results


def main():
    logging.disable()
    tables = [reference.frame(name) for name in reference.EXPECTED]
    for name in sys.argv[1:] or LEARNERS:
        learner, program, accuracy, size = LEARNERS[name]
        ours = fmean(cross_validate(learner, table, "class", folds="fold").accuracy for table in tables)
        line = f"{learner}: accuracy {ours:.4f} ({program}: {fmean(theirs(accuracy)):.4f})"
        models = [learner.fit(table, "class", exclude="fold") for table in tables if size or name == "forest"]
        if size:
            line += f", size {geometric_mean(m.n_leaves for m in models):.1f} ({geometric_mean(theirs(size)):.1f})"
        elif models:
            line += f", out of bag {fmean(model.out_of_bag.accuracy for model in models):.4f}"
        print(line, flush=True)


if __name__ == "__main__":
    main()
