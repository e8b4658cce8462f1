"""Both sides of the cases on servers. Starting the engine and loading its table are not timed."""

import io
import os
import sys
import tempfile
from contextlib import closing, contextmanager

import duckdb
import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import csv

import sqlsplit
from tests.backends import servers
from tests.benchmarks import peers
from tests.benchmarks.ours import accuracy

_TYPES = {"BIGINT": "bigint", "INTEGER": "integer", "DOUBLE": "double precision", "VARCHAR": "text"}


@contextmanager
def _postgres(data):
    rows = duckdb.read_parquet(data.train)
    columns = ", ".join(f"{name} {_TYPES[str(type_)]}" for name, type_ in zip(rows.columns, rows.types, strict=True))
    with servers.postgres_server() as server, psycopg.connect(server.url, autocommit=True) as con:
        con.execute(f"CREATE TABLE train ({columns})")
        with con.cursor().copy("COPY train FROM STDIN CSV") as copy:
            for batch in pq.ParquetFile(data.train).iter_batches():
                csv.write_csv(batch, text := io.BytesIO(), csv.WriteOptions(include_header=False))
                copy.write(text.getvalue())
        con.execute("VACUUM ANALYZE train")
        con.execute("CHECKPOINT")
        con.execute("SET default_transaction_read_only = on")
        yield con


def in_postgres(data, clock, local=False, **parameters):
    with _postgres(data) as con, clock:
        model = sqlsplit.CART(**parameters).fit("train", "y", con=con, local=local)
    return accuracy(data, model)


def export_to_scikit_learn(data, clock, max_depth):
    """By COPY and Arrow's CSV reader, which is several times faster than pandas.read_sql."""
    model = peers.tree_or_forest(False, max_depth=max_depth)
    with _postgres(data) as con, clock:
        text = io.BytesIO()
        with con.cursor().copy("COPY train TO STDOUT (FORMAT csv, HEADER)") as copy:
            for block in copy:
                text.write(block)
        table = csv.read_csv(pa.py_buffer(text.getbuffer()), convert_options=csv.ConvertOptions(auto_dict_encode=True))
        features, label, kinds = peers.prepare(table, codes=True)
        model.fit(features, label)
    return peers.accuracy(data, model.predict, kinds, codes=True)


@contextmanager
def _spark(data, separate):
    cores = os.cpu_count()
    master = f"local-cluster[{cores}, 1, 4096]" if separate else f"local[{cores}]"
    with servers.spark_session(master, "2g" if separate else "8g", **{"spark.executor.memory": "4g"}) as spark:
        spark.read.parquet(data.train).createTempView("train")
        spark.range(1000).repartition(2 * cores).count()  # Waits for the executors.
        yield spark
        if separate:
            _report_traffic(spark)


def _report_traffic(spark):
    listed = spark.sparkContext._jsc.sc().statusStore().executorList(True)
    shuffled = sum(listed.apply(place).totalShuffleWrite() for place in range(listed.size()))
    spark._jvm.System.gc()
    runtime = spark._jvm.Runtime.getRuntime()
    heap = runtime.totalMemory() - runtime.freeMemory()
    print(f"shuffled {shuffled / 1e6:.0f} MB; the driver's live heap is {heap / 1e6:.0f} MB", file=sys.stderr)


def on_spark(data, clock, separate=False, **parameters):
    with _spark(data, separate) as spark, clock:
        model = sqlsplit.CART(**parameters).fit("train", "y", con=spark)
    return accuracy(data, model)


def mllib(data, clock, max_depth, max_bins, separate=False):
    from pyspark.ml import Pipeline
    from pyspark.ml.classification import DecisionTreeClassifier
    from pyspark.ml.feature import StringIndexer, VectorAssembler

    with _spark(data, separate) as spark:
        with clock:
            train = spark.table("train")
            text = [name for name, type_ in train.dtypes if type_ == "string"]
            features = [f"{name}_code" if name in text else name for name in train.columns if name != "y"]
            stages = [
                StringIndexer(inputCols=text, outputCols=[f"{name}_code" for name in text]),
                VectorAssembler(inputCols=features, outputCol="features"),
                DecisionTreeClassifier(labelCol="y", maxDepth=max_depth, maxBins=max_bins),
            ]
            model = Pipeline(stages=stages).fit(train)
        scored = model.transform(spark.read.parquet(data.test).limit(50_000))
        return scored.selectExpr("avg(CAST(prediction = y AS INT))").first()[0]


@contextmanager
def _clickhouse(data):
    """The engine runs in this process, and keeps its table on disk."""
    import chdb.dbapi

    with tempfile.TemporaryDirectory() as folder, closing(chdb.dbapi.connect(folder)) as con:
        rows = (
            f"SELECT * FROM file('{os.path.abspath(data.train)}') SETTINGS schema_inference_make_columns_nullable = 0"
        )
        con.cursor().execute(f"CREATE TABLE train ENGINE = MergeTree ORDER BY tuple() AS {rows}")
        con.cursor().execute("OPTIMIZE TABLE train FINAL")
        yield con


def in_clickhouse(data, clock, **parameters):
    with _clickhouse(data) as con, clock:
        model = sqlsplit.CART(**parameters).fit("train", "y", con=con)
    return accuracy(data, model)


def export_to_lightgbm(data, clock):
    """As Arrow, with the categories coded by the engine."""
    import lightgbm

    columns = (
        f"toLowCardinality({f.name}) AS {f.name}" if f.type == "string" else f.name for f in pq.read_schema(data.train)
    )
    settings = "output_format_arrow_low_cardinality_as_dictionary = 1, output_format_arrow_compression_method = 'none'"
    query = f"SELECT {', '.join(columns)} FROM train SETTINGS {settings}"
    with _clickhouse(data) as con, clock:
        exported = con.query(query, "ArrowStream")
        table = pa.ipc.open_stream(pa.py_buffer(exported.get_memview().view())).read_all()
        features, label, kinds = peers.prepare(table, codes=False)
        model = lightgbm.train(peers.ONE_TREE, lightgbm.Dataset(features, label), 1)
    return peers.accuracy(data, lambda rows: model.predict(rows) > 0.5, kinds, codes=False)
