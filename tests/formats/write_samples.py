"""Have a release write a sample of everything that it stores, and note what it reports of each.

    STORMTREE_DATA=EMPTY_FOLDER python tests/formats/write_samples.py CHECKOUT

CHECKOUT is a clone at the release, after `uv sync`. It runs a local cluster for some minutes; set
STORMTREE_PORT_OFFSET if another is up, and STORMTREE_HOME if the release installs other programs.
With --files-only it needs no cluster, and leaves out the samples of Redis and SQL.

The samples of format N go to the folder N. The release also takes over what the earlier ones left
in 1-...-M, and stores the outcome in 1-...-M-N. A sample that exists is never written again.
Format 1 was released at commit 5314fb8, and format 2 at f955562.

A sample's files share its name:

    .json     what the release reported, and the rows that it was asked about
    .model    a model file
    .csv      a node table, if one can hold the model
    .redis    msgpack of key -> [type, value]
    .sql      a dump of the SQLite table of answers
    .jsonl    further rows, which the release learned after the sample was taken
"""

import argparse
import csv
import json
import os
import random
import sqlite3
import subprocess
import tempfile
import time
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

import msgpack
import redis

HERE = Path(__file__).resolve().parent
Row = dict[str, Any]
# Each sample, and the function that writes it
Writers = dict[Path, Callable[..., None]]

CITIES = ("Lyon", "Oslo", "Porto", "Turin")
# Two have decomposed accents, and one has a no-break space.
ACCENTED = ("Zu\u0308rich", "Oslo", "San\xa0Remo", "Malmo\u0308", "C\xe1diz", "Turin")
# One name in both encodings, which format 1 takes for two cities.
TWINS = (ACCENTED[0], unicodedata.normalize("NFC", ACCENTED[0]), "Oslo", "Turin")
PROBES, FURTHER = 20, 250
FOREST = {"trees": 6, "period": 200, "lag": 100, "buffer": 300}
# These describe the cluster, not the model.
CLUSTER_FACTS = ("tasks", "problems", "lag", "redis_bytes")

SAVE_AGAIN = "import sys, stormtree; stormtree.load(sys.argv[1]).save(sys.argv[2])"
LEARN_FURTHER = """
import json, sys, stormtree
model, rows = stormtree.load(sys.argv[1]), list(map(json.loads, open(sys.argv[2])))
if rows:
    labels = [row.pop("outcome") for row in rows]
    model.partial_fit(rows, labels)
print(model.fingerprint_)
"""


class Orders:
    """A seeded stream. The outcome depends on the amount and on the city."""

    def __init__(
        self, seed: int, cities: tuple[str, ...] = CITIES, dated: bool = False, number: bool = False
    ) -> None:
        self._random, self._cities = random.Random(seed).random, cities
        self._dated, self._number, self._last_id = dated, number, seed * 100_000

    def take(self, count: int, flipped: bool = False) -> list[Row]:
        return [self._row(flipped) for _ in range(count)]

    def _row(self, flipped: bool) -> Row:
        draw = self._random
        self._last_id += 1
        amount, city = round(100 * draw(), 1), int(len(self._cities) * draw())
        row: Row = {"id": self._last_id, "amount": amount, "age": 18 + int(60 * draw())}
        row["city"] = self._cities[city]
        if self._dated:
            row["placed"] = (datetime(2024, 1, 1) + timedelta(hours=int(900 * draw()))).isoformat()
        if self._number:
            return row | {"outcome": round(amount / 2 + 30 * (city % 2) + 5 * draw(), 2)}
        late = (amount > (90 if city % 2 else 30)) ^ (draw() < 0.03) ^ flipped
        return row | {"outcome": "late" if late else "prompt"}


def unlabelled(rows: list[Row]) -> list[Row]:
    return [{name: cell for name, cell in row.items() if name != "outcome"} for row in rows]


def labels_of(rows: list[Row]) -> list[Row]:
    return [{"id": row["id"], "outcome": row["outcome"]} for row in rows]


def settings(**values: Any) -> list[str]:
    return [word for name, value in values.items() for word in ("--set", f"{name}={value}")]


def write_rows(path: Path, rows: list[Row]) -> Path:
    path.write_text("".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows))
    return path


def read_rows(path: Path) -> list[Row]:
    return list(map(json.loads, path.read_text().splitlines()))


def write_report(sample: Path, report: dict[str, Any]) -> None:
    """A line for each part, or for each item of a list."""
    parts = []
    for name, value in report.items():
        text = json.dumps(value)
        if value and isinstance(value, list):
            text = "[\n  " + ",\n  ".join(map(json.dumps, value)) + "\n ]"
        parts.append(f' "{name}": {text}')
    sample.with_suffix(".json").write_text("{\n" + ",\n".join(parts) + "\n}\n")
    print(f"Wrote {sample.relative_to(HERE)}", flush=True)


def read_report(sample: Path) -> dict[str, Any]:
    return json.loads(sample.with_suffix(".json").read_text())


def format_of(model_file: Path) -> int:
    return int.from_bytes(model_file.read_bytes().removeprefix(b"stormtree\n")[:2], "big")


def model_facts(details: dict[str, Any]) -> dict[str, Any]:
    return {
        name: model_facts(value) if isinstance(value, dict) else value
        for name, value in details.items()
        if name not in CLUSTER_FACTS
    }


def wait_for(condition: Callable[[], Any], what: str) -> Any:
    deadline = time.monotonic() + 300
    while not (outcome := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited in vain for {what}")
        time.sleep(0.1)
    return outcome


def dump_redis(client: redis.Redis, name: str) -> dict[bytes, list[Any]]:
    """All of a model's keys at one moment, but for those that expire."""
    keys = sorted(key for key in client.scan_iter(f"stormtree:{name}:*") if client.ttl(key) == -1)
    kinds = [client.type(key).decode() for key in keys]
    with client.pipeline() as together:
        readers = {
            "string": together.get,
            "hash": together.hgetall,
            "list": lambda key: together.lrange(key, 0, -1),
            "zset": lambda key: together.zrange(key, 0, -1, withscores=True),
        }
        for key, kind in zip(keys, kinds, strict=True):
            readers[kind](key)
        return {key: entry for key, *entry in zip(keys, kinds, together.execute(), strict=True)}


def restore_redis(client: redis.Redis, dump: dict[bytes, list[Any]]) -> None:
    writers = {
        "string": client.set,
        "hash": lambda key, fields: client.hset(key, mapping=fields),
        "list": lambda key, items: client.rpush(key, *items),
        "zset": lambda key, scored: client.zadd(key, dict(scored)),
    }
    for key, (kind, value) in dump.items():
        client.delete(key)
        writers[kind](key, value)


class Release:
    def __init__(self, checkout: Path, scratch: Path) -> None:
        self._checkout, self.scratch = checkout, scratch
        programs = f"{checkout / '.venv' / 'bin'}{os.pathsep}{os.environ['PATH']}"
        self._variables = os.environ | {"PATH": programs, "LEIN_ROOT": "1", "STORMTREE_TASKS": "2"}
        model = scratch / "any.model"
        self.run("stormtree", "train", self.file(Orders(0).take(100)), "--save", model)
        self.format = format_of(model)

    def run(self, *command: Any) -> str:
        words = list(map(str, command))
        done = subprocess.run(
            words, cwd=self._checkout, env=self._variables, capture_output=True, encoding="utf-8"
        )
        if done.returncode:
            raise RuntimeError(f"{' '.join(words)} failed:\n{done.stdout}{done.stderr}")
        return done.stdout

    def ask(self, *arguments: Any) -> dict[str, Any]:
        return json.loads(self.run("stormtree", *arguments, "--json"))

    def file(self, rows: list[Row]) -> Path:
        return write_rows(self.scratch / "rows.jsonl", rows)

    def probe(self, model: Any, rows: list[Row]) -> dict[str, Any]:
        printed = self.run("stormtree", "predict", model, self.file(rows))
        return {"probes": rows, "answers": list(csv.DictReader(printed.splitlines()))}

    def write_node_table(self, model: Any, sample: Path) -> None:
        table = self.run("stormtree", "show", model, "--format", "nodes")
        if "definition" in table.partition("\n")[0]:  # Without that column, it is only for people.
            sample.with_suffix(".csv").write_text(table, encoding="utf-8")

    @contextmanager
    def cluster(self) -> Iterator[None]:
        try:
            addresses = self.ask("cluster", "up")
            self._variables["STREAMPARSE_NIMBUS"] = addresses["nimbus"]
            self.redis = redis.Redis.from_url(addresses["redis"])
            yield
        finally:
            self.run("stormtree", "cluster", "down")


class Model:
    """A model in the release's Redis, which has the name of its sample."""

    def __init__(self, release: Release, sample: Path) -> None:
        self._release, self._sample, self.name = release, sample, sample.name
        self.database = release.scratch / f"{self.name}.db"

    def create(self, like: list[Row], *options: str) -> None:
        file = self._release.file(like)
        self._release.run("stormtree", "create", self.name, "--like", file, *options)

    def submit(self, topology: str, *options: str) -> None:
        words = [
            word for o in (f"model={self.name}", *options) for word in ("-o", f"stormtree.{o}")
        ]
        self._release.run("sparse", "submit", "-n", topology, "-N", self._running(topology), *words)

    def serve(self, *options: str) -> None:
        self.submit("classify", f"output=sqlite:///{self.database}", *options)

    def kill(self, topology: str) -> None:
        running = self._running(topology)
        self._release.run("sparse", "kill", "-n", running, "--wait", "1")
        wait_for(
            lambda: not any(t["topology"].startswith(running) for t in self.status()["tasks"]),
            f"the end of {running}",
        )

    def status(self) -> dict[str, Any]:
        return self._release.ask("status", self.name)

    def record(self, job: str) -> dict[str, Any]:
        return json.loads(self._release.redis.hget(f"stormtree:{self.name}:{job}", "record"))

    def feed(self, rows: list[Row], to: str = "train") -> None:
        self._release.run("stormtree", "feed", self.name, self._release.file(rows), "--to", to)

    def learn(self, rows: list[Row]) -> None:
        total = self.rows_learned() + len(rows)
        self.feed(rows)
        self.wait_to_learn(total)

    def rows_learned(self) -> int:
        return self.record("training").get("rows_learned", 0)

    def wait_to_learn(self, total: int) -> None:
        wait_for(lambda: self.rows_learned() == total, f"row {total} of {self.name}")

    def classify(self, rows: list[Row]) -> None:
        def classified() -> int:
            return self.record("serving").get("totals", {}).get("rows_classified", 0)

        total = classified() + len(rows)
        self.feed(rows, "classify")
        wait_for(lambda: classified() == total, f"answer {total} of {self.name}")

    def retune(self, setting: str, value: Any) -> None:
        self._release.redis.set(f"stormtree:{self.name}:{setting}", value)
        wait_for(lambda: self.record("training")["tuning"][setting]["value"] == value, setting)

    def dump(self) -> dict[bytes, list[Any]]:
        return dump_redis(self._release.redis, self.name)

    def store(self, probes: list[Row], further: list[Row], **more: Any) -> None:
        """Write the sample, and then have the running topology learn the further rows."""
        release, sample = self._release, self._sample
        sample.with_suffix(".redis").write_bytes(msgpack.packb(self.dump()))
        report = {"time": time.time(), "status": model_facts(self.status())}
        if release.format > 1:
            report["versions"] = release.ask("models", "list", self.name)["snapshots"]
            report["events"] = release.ask("events", self.name)["events"]
        report |= release.probe(self.name, probes) | more
        if self.database.exists():
            with closing(sqlite3.connect(self.database)) as database:
                sample.with_suffix(".sql").write_text("\n".join(database.iterdump()) + "\n")
        if further:
            write_rows(sample.with_suffix(".jsonl"), further)
            self.learn(further)
            report["further_fingerprint"] = self.status()["fingerprint"]
        write_report(sample, report)

    def _running(self, topology: str) -> str:
        return f"{topology}-{self.name}"


def describe_file(release: Release, sample: Path, probes: list[Row], further: list[Row]) -> Row:
    def fingerprint_after(rows: list[Row]) -> str:
        rows = [{name: cell for name, cell in row.items() if name != "id"} for row in rows]
        return release.run("python", "-c", LEARN_FURTHER, path, release.file(rows)).strip()

    path = sample.with_suffix(".model")
    release.write_node_table(path, sample)
    report = {"fingerprint": fingerprint_after([])}
    if further:
        write_rows(sample.with_suffix(".jsonl"), further)
        report["further_fingerprint"] = fingerprint_after(further)
    return report | release.probe(path, probes)


def model_file(orders: Orders, options: list[str], release: Release, sample: Path) -> None:
    rows, path = release.file(orders.take(3_000)), sample.with_suffix(".model")
    learned = release.ask("train", rows, "--save", path, *options)["rows"]
    probes = unlabelled(orders.take(PROBES))
    further = [] if "sprint" in options else orders.take(FURTHER)
    write_report(sample, {"rows": learned} | describe_file(release, sample, probes, further))


def saved_again(earlier: Path, release: Release, sample: Path) -> None:
    before, further = read_report(earlier), read_rows(earlier.with_suffix(".jsonl"))
    paths = (each.with_suffix(".model") for each in (earlier, sample))
    release.run("python", "-c", SAVE_AGAIN, *paths)
    report = describe_file(release, sample, before["probes"], further)
    write_report(sample, {"rows": before["rows"]} | report)


def renamed(release: Release, sample: Path) -> None:
    """P-HT on a topic that the user named, retuned while it ran."""
    model, orders = Model(release, sample), Orders(1)
    model.create(orders.take(200), "--topic", "train=orders", *settings(windowsize=1_000))
    model.submit("pht")
    model.serve()
    model.learn(orders.take(12_000))
    model.retune("windowsize", 800)
    # The window now spans two chunks, so the next release keeps one of them as it is.
    model.learn(orders.take(12_000))
    model.classify(orders.take(30) + orders.take(5, flipped=True) + unlabelled(orders.take(5)))
    model.kill("classify")
    model.store(unlabelled(orders.take(PROBES)), orders.take(FURTHER))
    model.kill("pht")


def taken_over(earlier: Path, release: Release, sample: Path) -> None:
    """The renamed model after an upgrade, rolled back to a version of the first release."""
    model, orders = Model(release, sample), Orders(10 + release.format)
    before = read_report(earlier)
    restore_redis(release.redis, msgpack.unpackb(earlier.with_suffix(".redis").read_bytes()))
    with closing(sqlite3.connect(model.database)) as database:
        database.executescript(earlier.with_suffix(".sql").read_text())
    # Another model makes the topics again, and the messages that were read get stand-ins.
    topics, maker = before["status"]["topics"], Model(release, sample.with_name("maker"))
    maker.create(orders.take(200), *(f"--topic={role}={name}" for role, name in topics.items()))
    offsets = model.record("training")["offsets"] | model.record("serving")["offsets"]
    for role in ("train", "classify"):
        for _ in range(offsets[f"{topics[role]}:0"]):
            maker.feed(orders.take(1), role)
    model.submit("pht")
    model.serve()
    model.learn(read_rows(earlier.with_suffix(".jsonl")))
    agrees = model.status()["fingerprint"] == before["further_fingerprint"]
    model.learn(orders.take(100))
    waiting = orders.take(10)
    model.classify(orders.take(20) + unlabelled(waiting))
    model.kill("classify")
    release.ask("models", "rollback", model.name, 1)
    model.store(
        before["probes"],
        orders.take(FURTHER),
        reached_the_earlier_further_fingerprint=agrees,
        rows_waiting=waiting,
    )
    model.kill("pht")


def late_labels(release: Release, model: Model, orders: Orders) -> dict[str, list[Row]]:
    """Leave some rows waiting, some labels waiting, and some of both joined and learned."""
    joined, waiting, early = orders.take(25), orders.take(15), orders.take(10)
    total = model.rows_learned() + len(joined)
    model.classify(orders.take(20) + unlabelled(joined + waiting))

    def owing() -> dict[bytes, list[Any]] | None:
        dump = model.dump()
        _, fields = dump[f"stormtree:{model.name}:serving".encode()]
        return dump if "joined" in json.loads(fields[b"record"]) else None

    model.feed(labels_of(joined + early), "labels")
    dump = wait_for(owing, "the commit of the joined rows")
    model.wait_to_learn(total)
    model.kill("classify")
    # As if serving had stopped just after it sent the joined rows, so that it sends them again.
    restore_redis(release.redis, {key: dump[key] for key in dump if b":serving" in key})
    return {"rows_joined": joined, "rows_waiting": waiting, "labels_waiting": early}


def pht(release: Release, sample: Path) -> None:
    """With dates, class weights, a threshold, a drift, late labels and a rollback."""
    model, orders = Model(release, sample), Orders(2, dated=True)
    options = settings(windowsize=600, classweights="late:3", threshold=0.3)
    model.create(orders.take(200), "--learner", "pht", *options)
    model.submit("pht")
    model.serve("explain=on")
    model.learn(orders.take(3_000, flipped=True))
    model.learn(orders.take(3_000))
    model.retune("nmin", 50)
    model.learn(orders.take(1_030))
    held = late_labels(release, model, orders)
    release.ask("models", "rollback", model.name, 2)
    model.store(unlabelled(orders.take(PROBES)), orders.take(FURTHER), **held)
    model.kill("pht")


def forest(release: Release, sample: Path, number: bool) -> None:
    model, orders = Model(release, sample), Orders(3 + number, number=number)
    target = ["--type", "outcome=numeric"] * number
    model.create(orders.take(200), "--learner", "forest", *target, *settings(**FOREST))
    model.submit("forest")
    model.learn(orders.take(600))
    model.retune("trees", 8)
    # This stops between a period's end and the joining of its trees.
    model.learn(orders.take(430))
    held = {}
    if number:
        model.serve()
        held = late_labels(release, model, orders)
    model.store(unlabelled(orders.take(PROBES)), orders.take(FURTHER), **held)
    model.kill("forest")


def sprint(release: Release, sample: Path) -> None:
    """Built twice from its topic. Its node table is a sample too."""
    model, orders = Model(release, sample), Orders(5)
    model.create(orders.take(200), "--learner", "sprint")
    model.submit("sprint")
    for _ in range(2):
        model.feed(orders.take(1_000))
        release.ask("build", model.name, "--wait")
    model.kill("sprint")
    release.write_node_table(model.name, sample)
    model.store(unlabelled(orders.take(PROBES)), [])


def folder_of(*formats: int) -> Path:
    return HERE / "-".join(map(str, formats))


def upgrade_folders(version: int) -> tuple[Path, Path]:
    """Where the earlier releases left the models of format 1, and where this one leaves them."""
    return folder_of(*range(1, version)), folder_of(*range(1, version + 1))


def file_samples(version: int) -> Writers:
    window, forest = settings(windowsize=500), ["--learner", "forest", *settings(**FOREST)]
    if version == 1:
        recipes = {
            "accents": (Orders(6, ACCENTED), window),
            "twins": (Orders(7, TWINS), window),
            # Later releases can write such a tree as a node table.
            "majority": (Orders(9, ACCENTED), [*window, *settings(leaves="majority")]),
        }
    else:
        recipes = {
            "prices": (Orders(8, number=True), [*forest, "--type", "outcome=numeric"]),
            "pht_file": (Orders(20, dated=True), [*window, *settings(classweights="late:3")]),
            "forest_file": (Orders(21), forest),
            "sprint_file": (Orders(22, ACCENTED), ["--learner", "sprint"]),
        }
    writers: Writers = {
        folder_of(version) / name: partial(model_file, *recipe) for name, recipe in recipes.items()
    }
    if version > 1:
        earlier, later = upgrade_folders(version)
        for path in sorted(earlier.glob("*.model")):
            writers[later / path.stem] = partial(saved_again, path.with_suffix(""))
    return writers


def cluster_samples(version: int) -> Writers:
    folder = folder_of(version)
    if version == 1:
        return {folder / "renamed": renamed}
    earlier, later = upgrade_folders(version)
    return {
        later / "renamed": partial(taken_over, earlier / "renamed"),
        folder / "pht": pht,
        folder / "forest": partial(forest, number=False),
        folder / "regressor": partial(forest, number=True),
        folder / "sprint": sprint,
    }


def write_missing(release: Release, writers: Writers) -> None:
    for sample, write in writers.items():
        if not sample.with_suffix(".json").exists():  # The report is written last.
            sample.parent.mkdir(exist_ok=True)
            write(release, sample)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("checkout", type=Path, help="a clone at the release, with its .venv")
    parser.add_argument("--files-only", action="store_true", help="start no cluster")
    arguments, data = parser.parse_args(), os.environ.get("STORMTREE_DATA")
    if not arguments.files_only and (not data or any(Path(data).glob("*"))):
        parser.error("STORMTREE_DATA must name a folder that is empty or does not exist yet")
    with tempfile.TemporaryDirectory() as scratch:
        release = Release(arguments.checkout.resolve(), Path(scratch))
        write_missing(release, file_samples(release.format))
        if not arguments.files_only:
            with release.cluster():
                write_missing(release, cluster_samples(release.format))


if __name__ == "__main__":
    main()
