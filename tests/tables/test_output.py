import csv
import errno
import os

import pytest

from spurious.core.errors import InputError
from spurious.tables.delimited import write_csv
from spurious.tables.output import check_writable, write_atomically


def test_formulas_stay_text_and_numbers_are_unharmed(tmp_path):
    formulas = ["=1+1", "+A1", "-1+2", "@SUM(A1)"]
    harmless = ["-1", "007", "-1e-05", 'a,"b"\nc', "é"]
    write_csv(tmp_path / "t.csv", {"=x": [*formulas, *harmless, -2.5, "\t=1"]})
    with (tmp_path / "t.csv").open(newline="", encoding="utf-8") as file:
        cells = [cell for [cell] in csv.reader(file)]
    assert cells == ["'=x", *("'" + text for text in formulas), *harmless, "-2.5", "'=1"]


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    path = tmp_path / "model.json"
    write_atomically(path, "old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match=r"model\.json.*No space"):
        write_atomically(path, "new")
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_permissions_and_links_are_as_for_a_plain_write(tmp_path):
    plain, path, link = tmp_path / "plain", tmp_path / "file", tmp_path / "link"
    plain.touch()
    write_atomically(path, "a")
    assert path.stat().st_mode == plain.stat().st_mode
    path.chmod(0o600)
    link.symlink_to(path)
    write_atomically(link, "b")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("b", 0o600)


def test_unwritable_paths_are_refused_and_checking_leaves_nothing(tmp_path):
    for path, message in [(tmp_path, "is a folder"), (tmp_path / "no/file", "does not exist")]:
        with pytest.raises(InputError, match=message):
            check_writable(path)
    check_writable(tmp_path / "file")
    assert not list(tmp_path.iterdir())
