"""The table that ships with the package. Its credit is in data/CREDIT.md."""

from importlib import resources

from spurious.tables.files import read_table
from spurious.tables.table import Table

FLIGHTS_TARGET = "late"


def flights() -> Table:
    """Return 40,000 random flights that left New York in 2013, in random order.

    `late` is "yes" if the flight arrived more than 15 minutes late, else "no".
    """
    with resources.as_file(resources.files("spurious.tables") / "data/flights.csv.xz") as path:
        return read_table(path, required=[FLIGHTS_TARGET])
