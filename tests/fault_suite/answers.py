"""Reading back what the topologies have written, and checking that it is whole."""

import sqlite3
from contextlib import closing

import orjson

from stormtree.kafka import clients

OUTPUTS = ("kafka", "file", "sql")
FILES = {"file": "answers.jsonl", "sql": "answers.db"}


def destination(output, folder):
    if output == "kafka":
        return output
    return f"{'sqlite:///' if output == 'sql' else ''}{folder / FILES[output]}"


def whole_topic(model, role):
    with closing(clients.consumer(model.environment)) as consumer:
        partitions = clients.partitions_of(consumer, model.topics[role])
        consumer.assign(partitions)
        consumer.seek_to_beginning()
        ends, records = consumer.end_offsets(partitions), []
        while any(consumer.position(part) < ends[part] for part in partitions):
            records += [record for some in consumer.poll(500).values() for record in some]
    return records


def answered_ids(output, folder, model):
    """The id of each answer, repeats included."""
    if output == "kafka":
        keyed = [
            (record.key, orjson.loads(line))
            for record in whole_topic(model, "predictions")
            for line in record.value.splitlines()
        ]
        pairs = {(key, answer["id"]) for key, answer in keyed}
        assert len(pairs) == len({row for _, row in pairs}), "a repeat has another key"
        answers = [(answer["id"], answer["prediction"]) for _, answer in keyed]
    elif output == "file":
        *lines, rest = (folder / FILES[output]).read_bytes().split(b"\n")
        assert rest == b"", "the file ends in the middle of a line"
        answers = [(answer["id"], answer["prediction"]) for answer in map(orjson.loads, lines)]
    else:
        with closing(sqlite3.connect(folder / FILES[output])) as database:
            assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
            query = f'SELECT CAST(id AS INTEGER), prediction FROM "{model.name}_predictions"'
            answers = database.execute(query).fetchall()
        assert len(answers) == len(dict(answers)), "the table holds a row twice"
    assert {prediction for _, prediction in answers} <= {"yes", "no"}
    return [row for row, _ in answers]
