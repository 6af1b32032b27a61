"""Finds the samples that write_samples.py has made, and runs commands on them."""

import csv
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pytest
from typer.testing import CliRunner

from formats.write_samples import HERE, read_report, read_rows, write_rows
from stormtree.cli.main import app


@dataclass(frozen=True)
class Sample:
    """`key` is its folder and name, such as 1-2/renamed."""

    key: str

    @property
    def name(self):
        return Path(self.key).name

    @cached_property
    def report(self):
        """What the release said of it."""
        return read_report(HERE / self.key)

    @property
    def further_rows(self):
        return read_rows(self.file(".jsonl"))

    def file(self, suffix):
        return (HERE / self.key).with_suffix(suffix)


def samples_with(*suffixes):
    found = (
        Sample(f"{path.parent.name}/{path.stem}") for path in sorted(HERE.glob("[0-9]*/*.json"))
    )
    return [sample for sample in found if all(sample.file(end).exists() for end in suffixes)]


def for_each(samples):
    assert samples, "pytest would skip the test"
    return pytest.mark.parametrize("sample", samples, ids=lambda sample: sample.key)


def run(*arguments):
    """Run a command in this process, which loads the kernels only once. Returns what it prints."""
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def run_json(*arguments):
    return json.loads(run(*arguments, "--json"))


def predict(model, rows, folder, *options):
    printed = run("predict", model, write_rows(folder / "probes.jsonl", rows), *options)
    return list(csv.DictReader(printed.splitlines()))


def learn(estimator, rows):
    X = [{name: row[name] for name in row.keys() - {"id", "outcome"}} for row in rows]
    return estimator.partial_fit(X, [row["outcome"] for row in rows])
