"""Imports that only an optional extra provides."""

from collections.abc import Iterator
from contextlib import contextmanager

from spurious.core.errors import SpuriousError


class MissingExtra(SpuriousError, ImportError):
    """An optional dependency is not installed."""

    def __init__(self, message: str, name: str | None = None) -> None:
        super().__init__(message)
        self.name = name


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a module missing from the enclosed imports into advice on installing `extra`."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtra(
            f"the module {error.name!r} is not installed; in a clone of spurious, "
            f'run: pip install ".[{extra}]"',
            name=error.name,
        ) from error
