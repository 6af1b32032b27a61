"""How kernels are compiled, and where the compiled code is kept."""

import re
import sys
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, cast

import numba
import xxhash

from . import folders
from .numba_internals import NO_REFERENCE_COUNTS, cache_in

_LIBRARY = Path(__file__).parents[1]
_IMPORT = re.compile(r"^from (\.|stormtree\.)([\w.]*) import (\([^)]*|.*)", re.MULTILINE)
# There is no fastmath, because a model must not depend on the processor that learned it.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel[F: Callable[..., Any]](function: F, **options: Any) -> F:
    """Compile a function that Python calls."""
    compiled = numba.njit(**_OPTIONS, **options)(function)
    cache_in(compiled, partial(cache_folder, Path(function.__code__.co_filename)))
    return cast(F, compiled)


def lean_kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a kernel that neither allocates nor returns arrays, and so counts no references."""
    return kernel(function, **NO_REFERENCE_COUNTS)


def inline[F: Callable[..., Any]](function: F) -> F:
    """Compile a part of a kernel. Like a lean kernel, it may not allocate."""
    options = {"forceinline": True, "no_cpython_wrapper": True, **NO_REFERENCE_COUNTS, **_OPTIONS}
    return cast(F, numba.njit(**options)(function))


def specialised[F: Callable[..., Any]](compiled: F, arguments: Sequence[Any]) -> F:
    """A kernel for exactly these arguments' types, which saves 3 µs of checks on each call."""
    return cast(Any, compiled).compile(tuple(map(numba.typeof, arguments)))


@cache
def cache_folder(module: Path) -> Path:
    """A kernel may inline whatever its module imports, so all that source names the folder."""
    compiler = sys.implementation.cache_tag, numba.__version__, vars(numba.config)["BOUNDSCHECK"]
    key = [repr(compiler).encode(), *sorted(map(Path.read_bytes, sources_of(module)))]
    return folders.kernels() / xxhash.xxh3_64_hexdigest(b"".join(key))


@cache
def sources_of(module: Path) -> frozenset[Path]:
    """A module's file, and those of the library's modules that it imports, directly or not."""
    found = {module}
    for start, dotted, names in _IMPORT.findall(module.read_text("utf-8")):
        place = (module.parent if start == "." else _LIBRARY).joinpath(*dotted.split("."))
        imported = (
            [place / name for name in re.findall(r"\w+", names)] if place.is_dir() else [place]
        )
        for path in filter(Path.is_file, (path.with_suffix(".py") for path in imported)):
            found |= sources_of(path)
    return frozenset(found)
