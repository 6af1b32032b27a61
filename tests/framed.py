"""Comparing messages in a registry's framing with the same rows in JSON."""

import json
import math

from stormtree.data.messages import parse
from stormtree.data.schema import Schema


def schema_of(target="y", ignored=(), **types):
    """Two underscores in a name stand for a dot."""
    types = {name.replace("__", "."): kind for name, kind in types.items()}
    return Schema((), (), target, ignored=ignored).with_columns(types)


def outcome(messages, schema, decoder=None):
    """All that a batch comes to, in a form that does not depend on the order of its categories."""
    parsed = parse(messages, schema, "json", training=False, decoder=decoder)
    rows = parsed.rows
    cells = [[None if cell != cell else cell for cell in column] for column in rows.values.tolist()]
    for feature, texts in zip(schema.categorical, rows.categories, strict=True):
        cells[feature] = [texts[int(code)] if code >= 0 else None for code in cells[feature]]
    labels = [repr(rows.classes[code]) if code >= 0 else None for code in rows.labels]
    return {
        "cells": dict(zip(schema.features, cells, strict=True)),
        "labels": labels,
        "ids": [repr("inf" if cell == math.inf else cell) for cell in parsed.ids],
        "rejected": [message for message, *_ in parsed.rejections],
        "unknown_fields": parsed.unknown_fields,
    }


def assert_like_json(messages, rows, schema, decoder):
    expected = outcome([json.dumps(row).encode() for row in rows], schema)
    assert outcome(messages, schema, decoder) == expected
    assert outcome(list(map(decoder.as_json, messages)), schema) == expected
    return expected


def reasons(messages, schema, decoder):
    parsed = parse(messages, schema, "json", training=False, decoder=decoder)
    assert len(parsed.rows) + len(parsed.rejections) == len(messages)
    return [reason for *_, reason in parsed.rejections]


def mangled(rng, message):
    """The header stays, and the body is cut, lengthened or has bytes changed."""
    body = bytearray(message[5:])
    for _ in range(rng.randint(1, 3)):
        at = rng.randint(0, len(body))
        piece = rng.choice(
            [b"", rng.randbytes(1), rng.randbytes(3), b"\xff" * 9 + b"\1", b"\2" * 90]
        )
        body[at : at + rng.choice([0, 1, 1, 1, 999])] = piece
    return message[:5] + bytes(body)
