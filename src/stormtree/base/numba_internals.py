"""Every use of numba's private names. pyproject.toml caps numba's version for their sake."""

import os
import pickle
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import xxhash
from numba import types
from numba.core import cgutils, serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys

# Compiles a function without the code that counts references to arrays.
NO_REFERENCE_COUNTS: dict[str, Any] = {"_nrt": False}


class _FolderCache(NullCache):
    """Keeps each compiled signature in a file. If that fails, the next process compiles again.

    numba's own cache overlooks changes to inlined code, fails where it cannot write, and sets up
    the whole compiler before it loads anything, which was a third of a command's start.
    """

    def __init__(self, name: str, folder: Callable[[], Path]) -> None:
        self._name, self._folder = name, folder

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            parts = pickle.loads(self._path(signature, context).read_bytes())
            rtsys.initialize(context)
            return CompileResult._rebuild(context, *parts)
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # Such code holds addresses of this process.
            return
        with suppress(OSError):
            path = self._path(signature, result.target_context)
            path.parent.mkdir(parents=True, exist_ok=True)
            draft = path.with_suffix(f".{os.urandom(8).hex()}")
            draft.write_bytes(serialize.dumps(result._reduce()))
            draft.replace(path)

    def _path(self, signature: Any, context: Any) -> Path:
        key = repr((list(map(str, signature)), context.codegen().magic_tuple()))
        return self._folder() / f"{self._name}-{xxhash.xxh3_64_hexdigest(key.encode())}"


def cache_in(kernel: Any, folder: Callable[[], Path]) -> None:
    kernel._cache = _FolderCache(kernel.__name__, folder)


def item_pointer(context: Any, builder: Any, kinds: Any, values: Any) -> Any:
    """The address of an item, in an intrinsic whose first arguments are an array and an index."""
    array = context.make_array(kinds[0])(context, builder, values[0])
    indices = [
        context.cast(builder, index, kind, types.intp)
        for index, kind in zip(cgutils.unpack_tuple(builder, values[1]), kinds[1], strict=True)
    ]
    return cgutils.get_item_pointer(context, builder, kinds[0], array, indices)
