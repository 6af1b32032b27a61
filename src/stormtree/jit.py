"""How kernels are compiled and where the compiled code is kept."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import xxhash

Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGES_WITH_KERNELS = ("model", "pht")


def _cache_folder() -> str:
    # numba misses a change to a function that a kernel inlines from another file, so the folder
    # is named after the source of every package that has kernels.
    here, digest = Path(__file__), xxhash.xxh3_64(Path(__file__).read_bytes())
    for package in _PACKAGES_WITH_KERNELS:
        for path in sorted(here.with_name(package).glob("*.py")):
            digest.update(path.read_bytes())
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return os.path.join(caches, "stormtree", "kernels", digest.hexdigest())


_CACHE_FOLDER = _cache_folder()
# No fastmath: a model must not depend on the processor that learned it.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function, **options: Any) -> Function:
    """Compile a function that Python calls."""
    config: Any = numba.config
    users_folder, config.CACHE_DIR = config.CACHE_DIR, _CACHE_FOLDER
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS, **options)(function))
    finally:
        config.CACHE_DIR = users_folder


def lean_kernel(function: Function) -> Function:
    """A kernel that neither allocates nor returns arrays, and so need not count references."""
    return kernel(function, _nrt=False)


def specialised(compiled: Function, arguments: Sequence[Any]) -> Function:
    """A kernel for exactly these arguments' types, without the 3 µs of checking them each call."""
    return cast(Any, compiled).compile(tuple(map(numba.typeof, arguments)))


def inline(function: Function) -> Function:
    """Compile a part of a kernel. Like a lean kernel, it may not allocate."""
    options = {"forceinline": True, "_nrt": False, "no_cpython_wrapper": True, **_OPTIONS}
    return cast(Function, numba.njit(**options)(function))
