"""What is compared with what. A contender is `(label, "module.function", parameters)`."""

from dataclasses import dataclass

from tests.benchmarks.workloads import CATEGORICAL, MIXED, NUMERIC, QUANTITY, SKEWED, Flights, Workload


@dataclass(frozen=True)
class Case:
    name: str
    data: Workload
    ours: list
    peers: list


def fit(label="sqlsplit", **parameters):
    return label, "ours.fit", parameters


DEPTH_8 = {"prune": None, "max_depth": 8}
SHALLOW = {"max_depth": 4, "min_samples_leaf": 20}
BINS = {"max_bins": 255}
EXACT, BINNED = fit("exact", **DEPTH_8), fit("max_bins=255", max_bins=255, **DEPTH_8)
SCIKIT_LEARN = "scikit-learn", "peers.scikit_learn", {"max_depth": 8}
XGBOOST_EXACT = "XGBoost exact", "peers.xgboost", {"method": "exact"}
HISTOGRAMS = [("LightGBM", "peers.lightgbm", {}), ("XGBoost hist", "peers.xgboost", {"method": "hist"})]
RANKS = [("Python", "ours.rank", {}), ("SQL macro", "ours.rank_macro", {}), ("dbt", "ours.rank_dbt", {})]
HUNDRED_TREES = {"n_trees": 100, "learning_rate": 0.1, "max_depth": 6}
MILLION = 1_000_000

UNTUNED = [
    Workload("missing", MILLION, missing=0.15),
    Workload("500-columns", 100_000, numeric=250, text=250),
    Workload("10000-categories", MILLION, most_categories=10_000),
    Flights("flights", 300_000),
]

CASES = [
    Case("exact-mixed", MIXED, [EXACT], [SCIKIT_LEARN, XGBOOST_EXACT, ("YDF", "peers.ydf", {})]),
    Case("exact-numeric", NUMERIC, [EXACT], [XGBOOST_EXACT]),
    Case("exact-skewed", SKEWED[0], [EXACT], [SCIKIT_LEARN]),
    *(Case(f"binned-{data.name}", data, [BINNED], HISTOGRAMS) for data in (MIXED, NUMERIC, CATEGORICAL, *SKEWED)),
    Case("exact-regression", QUANTITY, [EXACT], [("scikit-learn", "peers.regression_tree", {"max_depth": 8})]),
    Case("binned-regression", QUANTITY, [BINNED], [("the same for classes", "ours.fit_classes", DEPTH_8 | BINS)]),
    Case("default", MIXED, [fit("CART()")], [EXACT]),
    Case("command", MIXED, [("sqlsplit fit, with its hold-out", "ours.command", {})], [fit("CART()")]),
    Case(
        "interfaces",
        MIXED,
        [
            fit("exact, on a table", source="table", **DEPTH_8),
            fit("exact, through pandas", source="pandas", **DEPTH_8),
        ],
        [EXACT],
    ),
    Case("unlimited-depth", MIXED.of(MILLION), [fit(prune=None)], [("scikit-learn", "peers.scikit_learn", {})]),
    Case("c45", MIXED.of(MILLION), [fit(learner="C45")], [("Weka J48", "peers.weka", {})]),
    Case("rank", CATEGORICAL, RANKS, [("scikit-learn", "peers.mutual_information", {})]),
    Case("rank-mixed", MIXED, RANKS, []),
    *(
        Case(name, MIXED.of(MILLION), [("sqlsplit_tree", "ours.tree_macro", options)], [fit("Python", **options)])
        for name, options in (("tree-macro", SHALLOW), ("tree-macro-binned", SHALLOW | BINS))
    ),
    Case(
        "information-value",
        MIXED.of(300_000),
        [("sqlsplit", "ours.information_value", {})],
        [("optbinning", "peers.optbinning", {}), ("optbinning, a process a core", "peers.optbinning", {"n_jobs": -1})],
    ),
    Case(
        "predict",
        MIXED,
        [("sqlsplit", "ours.predict", DEPTH_8)],
        [("scikit-learn", "peers.scikit_learn_predict", {"max_depth": 8})],
    ),
    Case("auc", MIXED, [("sqlsplit", "ours.auc", {})], [("scikit-learn", "peers.auc", {})]),
    Case("tune", MIXED, [("sqlsplit", "ours.tune", {})], [("GridSearchCV", "peers.grid_search", {})]),
    Case(
        "forest",
        MIXED.of(2 * MILLION),
        [fit(learner="RandomForest", n_trees=50, max_depth=10, out_of_bag=False)],
        [("scikit-learn", "peers.scikit_learn", {"forest": True, "n_estimators": 50, "max_depth": 10})],
    ),
    Case(
        "forest-small",
        MIXED.of(30_000),
        [fit("RandomForest()", learner="RandomForest")],
        [("scikit-learn", "peers.scikit_learn", {"forest": True})],
    ),
    *(
        Case(
            f"boosting-{name}",
            data,
            [("sqlsplit", "ours.boosting", HUNDRED_TREES)],
            [("LightGBM", "peers.lightgbm_boosting", HUNDRED_TREES)],
        )
        for name, data in {
            "100000": MIXED.of(100_000),
            "5-million": MIXED,
            "25-million": MIXED.of(25 * MILLION),
            "flights": Flights("flights", 300_000),
        }.items()
    ),
    Case(
        "boosting-beyond-memory", MIXED, [("sqlsplit", "ours.boosting", HUNDRED_TREES | {"memory_limit": "100MB"})], []
    ),
    Case("forest-default", MIXED.of(2 * MILLION), [fit("RandomForest()", learner="RandomForest")], []),
    Case(
        "forest-predict",
        MIXED.of(100_000),
        [("sqlsplit", "ours.predict", {"learner": "RandomForest", "max_depth": 10, "out_of_bag": False})],
        [("scikit-learn", "peers.scikit_learn_predict", {"forest": True, "max_depth": 10, "min_samples_leaf": 40})],
    ),
    Case(
        "boosting-predict",
        MIXED.of(100_000),
        [("sqlsplit", "ours.predict", {"learner": "GradientBoosting", "n_trees": 100})],
        [("LightGBM", "peers.lightgbm_predict", {})],
    ),
    Case(
        "adult",
        MIXED.of(1_000),
        [("sqlsplit fit", "ours.command", {"adult": True})],
        [("pandas script", "peers.script", {})],
    ),
    *(Case(data.name, data, [EXACT, BINNED], [HISTOGRAMS[0], XGBOOST_EXACT]) for data in UNTUNED),
    *(Case(f"exact-{rows}", MIXED.of(rows), [EXACT], [SCIKIT_LEARN]) for rows in (1_000, 100_000)),
    *(
        Case(f"{k}-classes", Workload(f"{k}-classes", MILLION, classes=k), [EXACT, BINNED], [SCIKIT_LEARN])
        for k in (7, 26)
    ),
    Case(
        "postgres",
        MIXED.of(2 * MILLION),
        [
            ("exact, read-only", "engines.in_postgres", DEPTH_8),
            ("max_bins=255, read-only", "engines.in_postgres", DEPTH_8 | BINS),
            ("exact, local=True", "engines.in_postgres", DEPTH_8 | {"local": True}),
        ],
        [("export, scikit-learn", "engines.export_to_scikit_learn", {"max_depth": 8})],
    ),
    Case(
        "clickhouse",
        MIXED,
        [("max_bins=255", "engines.in_clickhouse", DEPTH_8 | BINS)],
        [("export, LightGBM", "engines.export_to_lightgbm", {})],
    ),
    *(
        Case(
            name,
            MIXED,
            [("max_bins=255", "engines.on_spark", DEPTH_8 | BINS | cluster)],
            [("MLlib", "engines.mllib", {"max_depth": 8} | BINS | cluster)],
        )
        for name, cluster in (("spark", {}), ("spark-executors", {"separate": True}))
    ),
    Case(
        "50-million",
        MIXED.of(50 * MILLION),
        [fit("exact", memory_limit="2GB", **DEPTH_8), fit("max_bins=255", memory_limit="2GB", max_bins=255, **DEPTH_8)],
        [],
    ),
]
