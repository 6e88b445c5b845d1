"""The stated limits on a table's size."""

from spurious.core.errors import InputError

MAX_CELLS = 500_000_000
MAX_FILE_BYTES = 2_000_000_000
MAX_ROW_BYTES = 8_000_000
_HARMLESS_BYTES = 100_000_000
_MOST_SWELLING = 200


def check_cells(rows: int, width: int, unit: str = "columns") -> None:
    if rows * width > MAX_CELLS:
        raise InputError(
            f"{rows:,} rows × {width:,} {unit} is past the limit of {MAX_CELLS:,} cells; "
            f"use a random sample of the rows, or fewer {unit}"
        )


def check_bytes(stored: int, unpacked: int = 0) -> None:
    """Refuse a file that is too large, or a small one that would fill the memory."""
    if (size := max(stored, unpacked)) > MAX_FILE_BYTES:
        raise InputError(
            f"it holds {size:,} bytes, past the limit of {MAX_FILE_BYTES:,}; "
            "use a random sample of the rows"
        )
    if unpacked > max(_HARMLESS_BYTES, _MOST_SWELLING * stored):
        raise InputError(
            f"its cells would take {unpacked:,} bytes, past the limit of {_MOST_SWELLING} times "
            "its size; remove repeated long texts and stray cells or keys, or save it as plain CSV"
        )
