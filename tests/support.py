"""What tests of any kind may need."""

import json
import subprocess
import sysconfig
import time
from pathlib import Path

import numpy as np
import pandas as pd


def wait_until(condition, timeout=60, interval=0.2, what=None):
    """Return the first true value of `condition()`, or fail after `timeout` seconds."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"Waited {timeout} s for {what or condition.__qualname__}")
        time.sleep(interval)
    return value


def mixed_table(rows, seed=0, drift_at=None):
    """Numbers, text and gaps. The class depends on two columns, and flips at `drift_at`."""
    rng = np.random.default_rng(seed)
    amount, colour = rng.random(rows), rng.choice(["red", "green", "blue", "grey"], rows)
    truth = (amount > np.where(np.isin(colour, ["red", "blue"]), 0.3, 0.7)) ^ (
        rng.random(rows) < 0.03
    )
    if drift_at is not None:
        truth[drift_at:] ^= True
    X = pd.DataFrame({"amount": amount, "colour": colour, "noise": rng.normal(size=rows)})
    gaps = rng.random(X.shape) < 0.02
    gaps[0] = False
    return X.mask(gaps), np.where(truth, "yes", "no")


def stormtree(*args, stdin=None, check=True, cwd=None):
    """Run the installed command."""
    command = [Path(sysconfig.get_path("scripts"), "stormtree"), *map(str, args)]
    result = subprocess.run(
        command, input=stdin, capture_output=True, text=True, timeout=300, cwd=cwd
    )
    assert (result.returncode == 0) == check, result.stdout + result.stderr
    assert "Traceback" not in result.stderr
    return result


def in_process(*args):
    """Run a command in this process, which saves a second. Returns what it printed."""
    from typer.testing import CliRunner

    from stormtree.cli.main import app

    result = CliRunner().invoke(app, list(map(str, args)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def in_process_json(*args):
    return json.loads(in_process(*args, "--json"))


def stormtree_json(*args, **options):
    return json.loads(stormtree(*args, "--json", **options).stdout)
