"""What a file, a table or messages amount to: all that reaches a learner."""

import numpy as np

from stormtree.data.codebook import OTHER, Codebook, in_row_order
from stormtree.data.files import DataFile
from stormtree.data.inference import infer_schema


def written(folder, content, read={}, name="a.csv"):  # noqa: B006
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return DataFile(folder / name, read)


def first_come_codes(codebook, rows):
    """The rows' values and labels, once each new category and class has the next code."""
    for feature, texts in zip(codebook.categories, rows.categories, strict=True):
        indices = rows.values[feature].astype(int)
        codebook.give_codes(feature, codebook.spelled(feature, texts, indices), indices, OTHER)
    for index in in_row_order(rows.labels, len(rows.classes)) if rows.classes else ():
        codebook.encode_label(rows.classes[index])
    return codebook.encode(rows), codebook.encode_labels(rows)


def decoded(schema, batches):
    """Each labelled row as its features, None where missing, and then its class."""
    codebook, found = Codebook(schema), []
    for rows in batches:
        values, labels = first_come_codes(codebook, rows.select(rows.labelled))
        columns = [np.where(np.isnan(column), None, column).tolist() for column in values]
        for feature, codes in codebook.categories.items():
            texts = list(codes)
            columns[feature] = [None if c is None else texts[int(c)] for c in columns[feature]]
        keys = codebook.class_keys()
        found += map(list, zip(*columns, (keys[label] for label in labels), strict=True))
    return found


def rows_of(file, schema=None, **choices):
    schema = schema or infer_schema(file, **choices)
    return decoded(schema, (rows for rows, _ in file.rows(schema)))
