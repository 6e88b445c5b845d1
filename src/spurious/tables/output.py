"""Write files whole or not at all."""

import contextlib
import os
import secrets
import shutil
from pathlib import Path

from spurious.core.errors import InputError


def check_writable(path: str | os.PathLike[str]) -> None:
    """Refuse a path that `write_atomically` could not write. Nothing is left behind."""
    try:
        target = Path(os.path.realpath(path))
        if Path(path).is_dir():
            raise _unwritable(path, "it is a folder; give a file name")
        if Path(path).exists() and not os.access(path, os.W_OK):
            raise _unwritable(path, "it is read-only; choose another path")
        if _is_database(target):
            raise _unwritable(path, "it is a holdout or another database; choose another path")
        if not target.parent.is_dir():
            raise _unwritable(path, "its folder does not exist; create the folder first")
        if not _is_stream(path):
            probe = _temporary(target)
            probe.touch(exist_ok=False)
            probe.unlink()
    except OSError as error:
        raise _unwritable(path, f"{error.strerror}; choose another path") from None


def write_atomically(path: str | os.PathLike[str], text: str | bytes) -> None:
    """Write bytes or UTF-8, so that `path` holds either all of it or what it held before."""
    check_writable(path)
    data = text if isinstance(text, bytes) else text.encode(errors="backslashreplace")
    target = Path(os.path.realpath(path))
    temporary = _temporary(target)
    try:
        if _is_stream(path):
            Path(path).write_bytes(data)
            return
        with temporary.open("xb") as file:
            if target.exists():
                shutil.copymode(target, temporary)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    except OSError as error:
        raise _unwritable(path, f"{error.strerror}; choose another path") from None
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()


def _is_database(path: Path) -> bool:
    """A holdout's ledger cannot be made again, so a slip in `--out` must not replace it."""
    if not (path.is_file() and os.access(path, os.R_OK)):
        return False
    with path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"


def _is_stream(path: str | os.PathLike[str]) -> bool:
    """A pipe or a device must be written to, not replaced."""
    return Path(path).exists() and not Path(path).is_file()


def _temporary(target: Path) -> Path:
    return target.parent / f".spurious-{secrets.token_hex(8)}.tmp"


def _unwritable(path: str | os.PathLike[str], reason: str) -> InputError:
    return InputError(f"cannot write {os.fspath(path)!r}: {reason}")
