"""Writing a user's file so that a failure loses nothing, and names the file."""

import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO


@contextmanager
def naming(name: str | os.PathLike[str]) -> Iterator[None]:
    """The system's errors in writing, such as a full disk, do not say which file it was."""
    try:
        yield
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, os.fspath(name)) from None


@contextmanager
def replacing(path: str | os.PathLike[str], private: bool = False) -> Iterator[IO[bytes]]:
    """Open a file that takes the place of `path` once it is complete.

    It keeps an older file's mode and owner. If there is none, `private` gives it the mode 600.
    """
    with naming(path):
        old = os.stat(path) if os.path.exists(path) else None
        if old and not stat.S_ISREG(old.st_mode):  # A pipe or a device must stay what it is.
            with open(path, "wb") as file:
                yield file
            return
        target = Path(path).resolve()
        draft = target.with_name(f".stormtree-{secrets.token_hex(8)}")
        opener = partial(os.open, mode=0o600 if private or old else 0o666)
        try:
            with open(draft, "xb", opener=opener) as file:
                if old:
                    _copy_access(old, file.fileno())
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def _copy_access(old: os.stat_result, descriptor: int) -> None:
    for user, group in ((-1, old.st_gid), (old.st_uid, -1)):
        with suppress(OSError):  # Only root may give a file away.
            os.fchown(descriptor, user, group)
    # What the old group could do must not pass to another.
    barred = stat.S_IRWXG * (os.fstat(descriptor).st_gid != old.st_gid)
    with suppress(OSError):  # Some file systems have no modes.
        os.fchmod(descriptor, stat.S_IMODE(old.st_mode) & ~barred)
