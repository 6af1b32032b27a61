"""Prepares a worker's Python process before its spout or bolt is imported.

`streamparse_run MODULE.NAME` imports the module and runs its attribute. Specs name this module,
with the real class spelled `package:module:Class` as the attribute, so that this code runs first.
"""

import gc
import importlib
import os
import sys
import traceback

from .pipe import open_pipe

THREAD_VARIABLES = (
    "OMP_NUM_THREADS",  # pyarrow follows this too.
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
)


def script_for(component: type) -> str:
    return f"{__name__}.{component.__module__.replace('.', ':')}:{component.__name__}"


def __getattr__(name: str) -> type:
    if ":" not in name:
        raise AttributeError(name)
    pipe = open_pipe()
    for variable in THREAD_VARIABLES:
        os.environ.setdefault(variable, "1")  # The tasks already use every core.
    gc.set_threshold(200_000)  # A batch is many thousands of short-lived objects.
    *module, class_name = name.split(":")
    try:
        return getattr(importlib.import_module(".".join(module)), class_name)
    except Exception:
        pipe.write_fatal_error(traceback.format_exc())
        sys.exit(1)
