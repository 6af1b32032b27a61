"""The kernel cache must never serve stale code, and must never keep a kernel from running."""

import os
import subprocess
import sys
from pathlib import Path

import grimp
import pytest

import stormtree
from stormtree.base.jit import sources_of

LIBRARY = Path(stormtree.__file__).parent
MODULES = {
    "step.py": "from stormtree.base.jit import inline\n@inline\ndef step(x): return x + 1\n",
    "total.py": (
        "from stormtree.base.jit import kernel\nfrom .step import step\n"
        "@kernel\ndef total(x): return 2 * step(x)\n"
    ),
}
PROGRAM = "from sample.total import total; print(total(1), len(total.stats.cache_hits))"


@pytest.fixture
def run(tmp_path):
    """Runs a small kernel in a new process. Returns its result, and whether it was cached."""
    (tmp_path / "sample").mkdir()
    for name, text in MODULES.items():
        (tmp_path / "sample" / name).write_text(text)

    def run(cache=tmp_path / "cache"):
        environment = os.environ | {"XDG_CACHE_HOME": str(cache)}
        command = [sys.executable, "-B", "-c", PROGRAM]
        result, hits = subprocess.check_output(command, cwd=tmp_path, env=environment).split()
        return int(result), bool(int(hits))

    return run


def test_a_kernel_is_cached_until_code_that_it_inlines_changes(run, tmp_path):
    assert [run(), run()] == [(4, False), (4, True)]
    (tmp_path / "sample/step.py").write_text(MODULES["step.py"].replace("x + 1", "x + 2"))
    assert run() == (6, False)


def test_a_kernel_runs_where_no_cache_can_be_written(run):
    assert run(cache=Path(os.devnull, "cache")) == (4, False)


def test_the_cache_key_covers_every_module_that_a_kernel_could_inline():
    graph = grimp.build_graph("stormtree", exclude_type_checking_imports=True, cache_dir=None)

    def path(module):
        return LIBRARY.joinpath(*module.split(".")[1:]).with_suffix(".py")

    with_kernels = graph.find_modules_that_directly_import("stormtree.base.jit")
    assert len(with_kernels) > 20
    for module in with_kernels:
        imported = set(filter(Path.is_file, map(path, graph.find_upstream_modules(module))))
        assert imported <= sources_of(path(module)), module
