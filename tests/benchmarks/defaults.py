"""The default learners on real tables, beside a tuned scikit-learn tree, scikit-learn's forest, and CatBoost.

Usage: python -m tests.benchmarks.defaults FOLDER [--only TABLE ...] [--learner cart|forest|boosting] [--seed N]

Each Parquet file in the folder has a target `y` and a boolean `test`, and `expected.json` gives each table's `task`.
"""

import argparse
import json
import logging
import time
from pathlib import Path
from statistics import fmean, geometric_mean

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.preprocessing import TargetEncoder
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import sqlsplit

LEARNERS = {
    "cart": sqlsplit.CART(),
    "forest": sqlsplit.RandomForest(out_of_bag=False),
    "boosting": sqlsplit.GradientBoosting(),
}
GRID = {"max_leaf_nodes": [4, 8, 16, 32, 64, 128, 256, 512], "min_samples_leaf": [5, 20, 50]}


def losses(predicted, actual, classes):
    """Each row's squared error, or its log loss once 0.001 is added to every probability."""
    if classes is None:
        return (predicted - actual.to_numpy()) ** 2
    shares = (predicted + 0.001) / (predicted + 0.001).sum(axis=1, keepdims=True)
    return -np.log(shares[np.arange(len(actual)), pd.Index(classes).get_indexer(actual)])


def constant(train, test, classes):
    guess = train.y.mean() if classes is None else train.y.value_counts(normalize=True).reindex(classes).to_numpy()
    return losses(np.array([guess] * len(test)), test.y, classes)


def ours(learner, train, test, classes):
    model = LEARNERS[learner].fit(train, "y", task="regression" if classes is None else "classification")
    scored = model.predict(test).df()
    columns = "prediction" if classes is None else [f"probability_{label}" for label in classes]
    return losses(scored[columns].to_numpy(), scored.y, classes), model.n_leaves


def plain(rows):
    moments = rows.select_dtypes(["datetime", "datetimetz"])
    return rows.drop(columns="y").assign(**{name: moments[name].astype("int64") for name in moments})


def catboost(train, test, classes):
    from catboost import CatBoostClassifier, CatBoostRegressor

    text = list(plain(train).select_dtypes(exclude="number"))
    inputs, asked = (
        plain(rows).astype(dict.fromkeys(text, "string")).fillna(dict.fromkeys(text, "")) for rows in (train, test)
    )
    kind = CatBoostRegressor if classes is None else CatBoostClassifier
    model = kind(iterations=500, verbose=0, allow_writing_files=False).fit(inputs, train.y, cat_features=text)
    predicted = (model.predict if classes is None else model.predict_proba)(asked)
    return losses(predicted, test.y, classes), sum(model.get_tree_leaf_counts())


def theirs(learner, train, test, classes):
    if learner == "boosting":
        return catboost(train, test, classes)
    encoder = TargetEncoder(
        target_type="continuous" if classes is None else "auto", cv=KFold(shuffle=True, random_state=0)
    )
    encoder = make_column_transformer(
        (encoder, list(plain(train).select_dtypes(exclude="number"))), remainder="passthrough"
    )
    inputs, is_number = encoder.fit_transform(plain(train), train.y), classes is None
    if learner == "forest":
        kind = RandomForestRegressor if is_number else RandomForestClassifier
        model = kind(min_samples_leaf=3, random_state=0).fit(inputs, train.y)
    else:
        tree = (DecisionTreeRegressor if is_number else DecisionTreeClassifier)(random_state=0)
        search = GridSearchCV(tree, GRID, scoring="neg_mean_squared_error" if is_number else "neg_log_loss")
        model = search.fit(inputs, train.y).best_estimator_
    predicted = (model.predict if is_number else model.predict_proba)(encoder.transform(plain(test)))
    return losses(predicted, test.y, classes), sum(
        tree.get_n_leaves() for tree in getattr(model, "estimators_", [model])
    )


def divided(path, task, seed):
    """With a seed, the training rows are divided again. The test rows then stay unseen while constants are chosen."""
    table = pd.read_parquet(path)
    if seed is not None:
        table = table[~table.test].assign(test=lambda rows: np.random.default_rng(seed).random(len(rows)) < 0.3)
    train, test = (rows.drop(columns="test").reset_index(drop=True) for _, rows in table.groupby("test"))
    return train, test, None if task == "regression" else sorted(train.y.unique())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+")
    parser.add_argument("--learner", choices=list(LEARNERS), default="cart")
    parser.add_argument("--seed", type=int)
    given = parser.parse_args()
    logging.disable()
    tasks = {name: about["task"] for name, about in json.loads((given.folder / "expected.json").read_text()).items()}
    print("| Table | Skill | The peer | Difference in standard errors | Leaves | Its leaves | Seconds | Its seconds |")
    for task in ("classification", "regression"):
        found = []
        for name in [name for name in given.only or tasks if tasks[name] == task]:
            rows = divided(given.folder / f"{name}.parquet", task, given.seed)
            start = time.perf_counter()
            own, leaves = ours(given.learner, *rows)
            seconds = time.perf_counter() - start
            other, its_leaves = theirs(given.learner, *rows)
            its_seconds = time.perf_counter() - start - seconds
            skills = [1 - each.mean() / constant(*rows).mean() for each in (own, other)]
            lead = (other - own).mean() / (other - own).std() * len(own) ** 0.5
            found.append((*(max(skill, 0) for skill in skills), leaves, its_leaves))
            figures = f"{skills[0]:.3f} | {skills[1]:.3f} | {lead:+.1f} | {leaves} | {its_leaves} | {seconds:.1f}"
            print(f"| {name} | {figures} | {its_seconds:.1f} |", flush=True)
        if found:
            means = [fmean(column) for column in list(zip(*found, strict=True))[:2]]
            sizes = [geometric_mean(column) for column in list(zip(*found, strict=True))[2:]]
            print(f"| Mean, {task} | {means[0]:.3f} | {means[1]:.3f} | | {sizes[0]:.0f} | {sizes[1]:.0f} | | |")


if __name__ == "__main__":
    main()
