"""The four experiments of the P-HT paper. Fills in the tables and plots of docs/paper.md."""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

import jpype
import numpy as np
import pyarrow as pa
from matplotlib.figure import Figure
from pyarrow import csv
from sklearn.model_selection import StratifiedKFold

from benchmarks import arff, kafka_load, moa, moa_jvm, on_cluster, report, streams
from benchmarks.local_cluster import start_cluster
from benchmarks.report import COUNT, PERCENT, RATIO, Table
from stormtree import PHTClassifier
from stormtree.data.messages import parse
from stormtree.learners.pht.learner import Learner

DOCS = Path(__file__).parent.parent / "docs"
SETS = ("nursery", "car", "mushroom", "kr-vs-kp", "tic-tac-toe", "connect-4", "vote")
LEARNERS = {
    "P-HT": {},
    "P-HT as published": {"learner": "cvfdt", "detection": "on"},
    "CVFDT": {"learner": "cvfdt"},
    "VFDT": {"learner": "vfdt"},
}
WEKA = {"J48": "trees.J48", "Naive Bayes": "bayes.NaiveBayes"}
STREAM_ROWS, DRIFT_AT, STEP = 200_000, 40_000, 1_000


def read_set(data: Path, name: str) -> pa.Table:
    path = data / f"{name}.csv.gz"
    types = dict.fromkeys(csv.open_csv(path).schema.names, pa.string())
    options = csv.ConvertOptions(column_types=types, strings_can_be_null=True, null_values=[""])
    return csv.read_csv(path, convert_options=options).combine_chunks()


def static_sets(data: Path) -> Iterator[Table]:
    ours = [name for name in LEARNERS if name != "CVFDT"]
    table = Table(
        "Five-fold accuracy in percent", {"set": ""} | dict.fromkeys([*ours, *WEKA], PERCENT)
    )
    for name in SETS:
        rows = read_set(data, name)
        y = rows.columns[-1].to_numpy()
        folds = list(StratifiedKFold(5, shuffle=True, random_state=0).split(y, y))
        scores = [fmean(_stream_score(rows, *fold, LEARNERS[n]) for fold in folds) for n in ours]
        table.add(name, *scores, *(weka_score(rows, folds, learner) for learner in WEKA.values()))
    table.summarise("mean", fmean, *ours, *WEKA)
    figure = Figure(figsize=(8, 3.2), layout="constrained")
    axes = figure.subplots()
    for learner, marker in zip([*ours, *WEKA], "o^vsx", strict=True):
        axes.plot(
            SETS, [row[learner] for row in table.rows], marker, label=learner, fillstyle="none"
        )
    _save(figure, "static-sets", ylabel="accuracy, %")
    yield table


def _stream_score(rows: pa.Table, train: np.ndarray, test: np.ndarray, settings: dict) -> float:
    """Pass over the training rows again and again, each time in a new order, and then test."""
    rng = np.random.default_rng(0)
    order = np.concatenate([rng.permutation(train) for _ in range(-(-STREAM_ROWS // len(train)))])
    model = PHTClassifier(**settings).partial_fit(*streams.split_target(rows.take(order)))
    X, y = streams.split_target(rows.take(test))
    return 100 * np.mean(model.predict(X) == y.to_numpy(zero_copy_only=False))


def weka_score(rows: pa.Table, folds: list, learner: str) -> float:
    moa_jvm.start()
    coded = [  # Codes, unlike the categories, need no quoting in ARFF.
        c.combine_chunks().dictionary_encode().indices.cast("string") if c.type == "string" else c
        for c in rows.columns
    ]
    rows = pa.table(coded, [f"c{place}" for place in range(len(coded))])
    with tempfile.TemporaryDirectory() as scratch:
        arff.write(rows, path := Path(scratch, "rows.arff"))
        instances = jpype.JClass("weka.core.Instances")
        whole = instances(jpype.JClass("java.io.FileReader")(str(path)))
    whole.setClassIndex(rows.num_columns - 1)
    scores = []
    for train, test in folds:
        part, model = instances(whole, 0), jpype.JClass(f"weka.classifiers.{learner}")()
        for row in train.tolist():
            part.add(whole.instance(row))
        model.buildClassifier(part)
        held_out = [whole.instance(row) for row in test.tolist()]
        scores.append(fmean(model.classifyInstance(row) == row.classValue() for row in held_out))
    return 100 * fmean(scores)


def drift(data: Path) -> Iterator[Table]:
    """From row 40,000 on, each column holds what the next one held, so others decide the class."""
    nursery = read_set(data, "nursery")
    drawn = np.random.default_rng(0).integers(0, len(nursery), STREAM_ROWS)
    X, y = streams.split_target(nursery.take(drawn))
    codes = np.array([np.unique(column.to_numpy(), return_inverse=True)[1] for column in X.columns])
    codes[:, DRIFT_AT:] = np.roll(codes[:, DRIFT_AT:], -1, axis=0)
    columns = dict(zip(X.column_names, map(pa.array, codes.astype(str)), strict=True))
    figures = {"before": PERCENT, "lowest": PERCENT, "rows to reach 85": "", "last 10,000": PERCENT}
    table = Table("Accuracy in percent around the drift", {"learner": "", **figures})
    figure = Figure(figsize=(8, 3.2), layout="constrained")
    axes, first = figure.subplots(), DRIFT_AT // STEP
    for name, settings in LEARNERS.items():
        hits = PHTClassifier(**settings).test_then_train(columns, y) == y.to_numpy(
            zero_copy_only=False
        )
        curve = 100 * hits.reshape(-1, STEP).mean(axis=1)
        before = curve[first - 10 : first].mean()
        recovered = np.flatnonzero(curve[first:] >= 85)
        rows = f"{(recovered[0] + 1) * STEP:,}" if len(recovered) else "not yet"
        table.add(name, before, curve[first:].min(), rows, curve[-10:].mean())
        axes.plot(STEP * np.arange(1, len(curve) + 1), curve, label=name, linewidth=1)
    _save(figure, "drift", xlabel="rows", ylabel=f"accuracy over {STEP:,} rows, %")
    yield table


def busy_shares(data: Path) -> Iterator[Table]:
    bolts = {"ClassifyBolt": "classify", "EvaluateBolt": "evaluate", "OutputBolt": "output"}
    table = Table(
        "Share of the time that a task is busy",
        {"classify tasks": ""} | dict.fromkeys(bolts, ".3f"),
    )
    nursery = read_set(data, "nursery")
    nursery = nursery.take(np.random.default_rng(0).permutation(len(nursery)))
    with start_cluster() as cluster:
        for tasks in (1, 2, 4):
            _, busy = on_cluster.serve(cluster, nursery, tasks)
            table.add(str(tasks), *map(busy.get, bolts.values()))
    figure = Figure(figsize=(5, 3), layout="constrained")
    axes = figure.subplots()
    for bolt in bolts:
        axes.plot(["1", "2", "4"], [row[bolt] for row in table.rows], "o-", label=bolt)
    _save(figure, "busy", xlabel="classify tasks", ylabel="busy share", ylim=(0, None))
    yield table


def throughput(data: Path) -> Iterator[Table]:
    nursery, rows = read_set(data, "nursery"), 2_000_000
    nursery = nursery.take(np.random.default_rng(0).integers(0, len(nursery), STREAM_ROWS))
    rates = {}
    with start_cluster() as cluster:
        model = on_cluster.filled(cluster, nursery, rows, 1_000)
        rates["P-HT on Storm, Pnum 4"] = rows / cluster.train(model, rows).seconds
        model = on_cluster.filled(cluster, nursery, rows, 1_000, "--learner=cvfdt")
        serial = Learner.new(model.schema, model.settings)

        def learn(message: bytes) -> None:
            serial.learn(parse([message], model.schema, "json", training=True).rows)

        messages = kafka_load.consuming_rate(
            cluster.kafka, model.topics["train"], rows // 1_000, learn
        )
        rates["CVFDT on Storm, one task"] = rows / cluster.train(model, rows, tasks=1).seconds
        rates["CVFDT in one process"] = 1_000 * messages
    table = Table(
        "Rows a second from Kafka", {"learner": "", "rows a second": COUNT, "P-HT / it": RATIO}
    )
    for name, rate in rates.items():
        table.add(name, rate, next(iter(rates.values())) / rate)
    figure = Figure(figsize=(7, 2), layout="constrained")
    figure.subplots().barh(list(rates), list(rates.values()))
    _save(figure, "throughput", xlabel="rows a second")
    yield table


def _save(figure: Figure, name: str, **labels: object) -> None:
    (axes,) = figure.axes
    axes.set(**labels)
    if axes.get_legend_handles_labels()[0]:
        axes.legend(fontsize="small")
    (DOCS / "plots").mkdir(exist_ok=True)
    figure.savefig(DOCS / "plots" / f"{name}.png", dpi=100)


def main() -> None:
    sections = {
        "static": static_sets,
        "busy": busy_shares,
        "drift": drift,
        "throughput": throughput,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="folder with NAME.csv.gz files")
    report.add_arguments(parser, sections, DOCS / "paper.md")
    arguments = parser.parse_args()
    tables = (table for section in arguments.only for table in sections[section](arguments.data))
    report.publish(tables, report.environment(["stormtree"]) | moa.versions(), arguments.page)


if __name__ == "__main__":
    main()
