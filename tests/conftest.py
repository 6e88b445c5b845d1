import json
import os
from dataclasses import dataclass

import pytest
from hypothesis import settings

# Test workers share the cores, where a spinning BLAS thread only slows the others.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("quick")


@dataclass
class Run:
    code: int
    out: str
    err: str

    @property
    def json(self):
        def refuse(constant):
            raise AssertionError(f"{constant} is not strict JSON")

        return json.loads(self.out, parse_constant=refuse)

    def refused(self, *words):
        """Bad input: exit 2, nothing on standard output, and one line that has these words."""
        assert (self.code, self.out) == (2, "")
        assert len(self.err.splitlines()) == 1
        assert all(word in self.err for word in words), self.err
        return True


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Run `spurious ...` in this process, in an empty folder."""
    from spurious.cli.app import run

    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)

    def invoke(*arguments):
        code = run([str(argument) for argument in arguments])
        return Run(code, *capsys.readouterr())

    return invoke


@pytest.fixture
def create(tmp_path):
    """Make a holdout under a new name."""
    from spurious import Holdout

    paths = (tmp_path / f"{index}.holdout" for index in range(1000))
    return lambda *labels, **declared: Holdout.create(next(paths), *labels, **declared)
