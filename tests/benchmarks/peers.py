"""The peers' side, each loading its data the fastest way: Arrow, with dictionary-encoded text."""

import os
import re
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from tests import reference

THREADS = os.cpu_count()
WEKA = Path(os.environ.get("WEKA_JAR", "/usr/share/java/weka.jar"))


def load(path, *, codes, like=None):
    """Features and label. Text becomes categories, as in `like`, and with `codes` plain numbers."""
    text = [field.name for field in pq.read_schema(path) if field.type in (pa.string(), pa.large_string())]
    return prepare(pq.read_table(path, read_dictionary=text), codes=codes, like=like)


def prepare(table, *, codes, like=None):
    text = [field.name for field in table.schema if pa.types.is_dictionary(field.type)]
    frame = table.to_pandas(ignore_metadata=True)
    label, kinds = frame.pop("y"), like or {name: frame[name].cat.categories for name in text}
    for name in text:
        column = frame[name].cat.set_categories(kinds[name]) if like else frame[name]
        frame[name] = column.cat.codes if codes else column
    return frame, label, kinds


def accuracy(data, predict, kinds, *, codes):
    features, label, _ = load(data.test, codes=codes, like=kinds)
    return float((predict(features[:50_000]) == label[:50_000]).mean())


def tree_or_forest(forest, **parameters):
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.tree import DecisionTreeClassifier

    if forest:
        return RandomForestClassifier(n_jobs=THREADS, random_state=0, **parameters)
    return DecisionTreeClassifier(random_state=0, **parameters)


def scikit_learn(data, clock, forest=False, **parameters):
    model = tree_or_forest(forest, **parameters)
    with clock:
        features, label, kinds = load(data.train, codes=True)
        model.fit(features, label)
    return accuracy(data, model.predict, kinds, codes=True)


def regression_tree(data, clock, **parameters):
    from sklearn.tree import DecisionTreeRegressor

    model = DecisionTreeRegressor(random_state=0, **parameters)
    with clock:
        features, label, kinds = load(data.train, codes=True)
        model.fit(features, label)
    features, label, _ = load(data.test, codes=True, like=kinds)
    return model.score(features[:50_000], label[:50_000])


def scikit_learn_predict(data, clock, forest=False, **parameters):
    features, label, kinds = load(data.test, codes=True)
    model = tree_or_forest(forest, **parameters).fit(features, label)
    with clock:
        model.predict_proba(load(data.train, codes=True, like=kinds)[0]).argmax(axis=1)


ONE_TREE = {"objective": "binary", "max_depth": 8, "num_leaves": 256, "learning_rate": 1, "max_bin": 255}
ONE_TREE |= {"verbose": -1, "num_threads": THREADS}


def lightgbm(data, clock):
    import lightgbm

    with clock:
        features, label, kinds = load(data.train, codes=False)
        model = lightgbm.train(ONE_TREE, lightgbm.Dataset(features, label), 1)
    return accuracy(data, lambda rows: model.predict(rows) > 0.5, kinds, codes=False)


def lightgbm_boosting(data, clock, n_trees, learning_rate, max_depth):
    import lightgbm
    from sklearn.metrics import log_loss

    parameters = {"objective": "binary", "max_depth": max_depth, "num_leaves": 2**max_depth, "eta": learning_rate}
    with clock:
        features, label, kinds = load(data.train, codes=False)
        model = lightgbm.train(
            parameters | {"verbose": -1, "num_threads": THREADS}, lightgbm.Dataset(features, label), n_trees
        )
    features, label, _ = load(data.test, codes=False, like=kinds)
    return log_loss(label, model.predict(features))


def lightgbm_predict(data, clock):
    import lightgbm

    features, label, kinds = load(data.test, codes=False)
    parameters = {"objective": "binary", "max_depth": 6, "num_leaves": 64, "verbose": -1, "num_threads": THREADS}
    model = lightgbm.train(parameters, lightgbm.Dataset(features, label), 100)
    with clock:
        model.predict(load(data.train, codes=False, like=kinds)[0], num_threads=THREADS)


def xgboost(data, clock, method):
    import xgboost

    codes = method == "exact"  # That method takes no categories.
    model = xgboost.XGBClassifier(
        n_estimators=1, max_depth=8, learning_rate=1, tree_method=method, enable_categorical=not codes, n_jobs=THREADS
    )
    with clock:
        features, label, kinds = load(data.train, codes=codes)
        model.fit(features, label)
    return accuracy(data, model.predict, kinds, codes=codes)


def ydf(data, clock):
    import ydf

    with clock:
        features, label, kinds = load(data.train, codes=True)
        semantics = [(name, ydf.Semantic.CATEGORICAL) for name in kinds]
        # It counts the root as depth 1.
        learner = ydf.CartLearner(
            label="y", max_depth=9, validation_ratio=0.0, features=semantics, include_all_columns=True
        )
        model = learner.train(features.assign(y=label), verbose=0)
    return accuracy(data, lambda rows: model.predict(rows) > 0.5, kinds, codes=True)


def weka(data, clock):
    """From an ARFF file, its own format, to the end of training."""
    with tempfile.TemporaryDirectory() as folder:
        kinds = None
        for name, path, rows in (("train", data.train, None), ("test", data.test, 50_000)):
            features, label, kinds = load(path, codes=False, like=kinds)
            types = {c: "{" + ",".join(kinds[c]) + "}" if c in kinds else "numeric" for c in features} | {"y": "{0,1}"}
            with open(f"{folder}/{name}.arff", "w") as file:
                file.write("@relation r\n" + "".join(f"@attribute {c} {t}\n" for c, t in types.items()) + "@data\n")
                features.assign(y=label)[:rows].to_csv(file, header=False, index=False)
        j48 = ["java", "-Xmx12g", "-Xss64m", "-cp", WEKA, "weka.classifiers.trees.J48", "-o", "-v"]
        with clock:
            done = subprocess.run(
                [*j48, "-t", "train.arff", "-T", "test.arff"], cwd=folder, capture_output=True, check=True
            )
    return float(re.findall(rb"Correctly Classified Instances +\d+ +([\d.]+)", done.stdout)[-1]) / 100


@contextmanager
def _worker_processes():
    """Idle workers would keep this process from ending."""
    from joblib.externals.loky import get_reusable_executor

    yield
    get_reusable_executor().shutdown(kill_workers=True)


def mutual_information(data, clock):
    from sklearn.feature_selection import mutual_info_classif

    with _worker_processes(), clock:
        features, label, _ = load(data.train, codes=True)
        mutual_info_classif(features, label, discrete_features=True, n_jobs=THREADS)


def optbinning(data, clock, n_jobs=None):
    """With its default settings, which also keep 5% of the rows in each bin."""
    from optbinning import BinningProcess

    with _worker_processes(), clock:
        features, label, kinds = load(data.train, codes=True)
        process = BinningProcess(list(features), categorical_variables=list(kinds), n_jobs=n_jobs)
        return float(process.fit(features, label).summary().iv.sum())


def auc(data, clock):
    from sklearn.metrics import roc_auc_score

    with clock:
        table = pq.read_table(data.train, columns=["y", "x1"])
        return roc_auc_score(table["y"].to_numpy(), table["x1"].to_numpy())


def grid_search(data, clock):
    from sklearn.model_selection import GridSearchCV

    search = GridSearchCV(tree_or_forest(False), {"max_depth": range(1, 11)}, scoring="neg_brier_score", n_jobs=THREADS)
    with _worker_processes(), clock:
        features, label, kinds = load(data.train, codes=True)
        search.fit(features, label)
    return accuracy(data, search.predict, kinds, codes=True)


_SCRIPT = """
import sys
import pandas as pd
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier, export_text

table = pd.read_csv(sys.argv[1]).drop(columns="fold")
label = table.pop("class")
features = pd.get_dummies(table)
train, test, train_label, test_label = train_test_split(features, label, stratify=label, random_state=0)
print(DecisionTreeClassifier(max_depth=8).fit(train, train_label).score(test, test_label))
print(export_text(DecisionTreeClassifier(max_depth=8).fit(features, label), feature_names=list(features)))
"""


def script(data, clock):
    """What `sqlsplit fit` does: a held-out accuracy, and a printed tree from all the rows."""
    with clock:
        subprocess.run([sys.executable, "-c", _SCRIPT, reference.path("adult")], check=True, capture_output=True)
