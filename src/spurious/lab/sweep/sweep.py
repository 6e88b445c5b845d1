"""Run experiments' jobs, keeping each on disk as it finishes so that a sweep can resume."""

import json
from collections.abc import Callable, Sequence
from contextlib import closing
from importlib import metadata
from pathlib import Path

from spurious.core.errors import InputError, option
from spurious.core.validation import require_count
from spurious.lab.reproduce.catalogue import NAMES, experiment
from spurious.lab.sweep import workers
from spurious.lab.sweep.job import Job
from spurious.lab.sweep.results import Results, Row
from spurious.tables.output import check_writable, write_atomically

MOST_WORKERS = 1024


class Sweep:
    """The jobs of some experiments (by default all), and a folder that holds the finished ones."""

    def __init__(self, names: Sequence[str], folder: Path, *, quick: bool) -> None:
        self.jobs = {
            name: [Job(name, parameters) for parameters in experiment(name).jobs(quick)]
            for name in names or NAMES
        }
        # Another release may measure differently, so its jobs are not reused.
        self._folder = folder / "jobs" / metadata.version("spurious")
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot write in {folder}: {error.strerror}") from error
        check_writable(self._folder / "probe")

    def pending(self) -> list[Job]:
        """Return the unfinished jobs, mixed so that the pace so far predicts the time left."""
        jobs = (job for jobs in self.jobs.values() for job in jobs)
        return sorted((job for job in jobs if not self._path(job).exists()), key=lambda j: j.key)

    def run(
        self,
        *,
        jobs: int | None = None,
        scheduler: str | None = None,
        advance: Callable[[], object] = lambda: None,
    ) -> dict[str, Results]:
        """Finish the pending jobs, and return each experiment's rows in the order of its grid."""
        if jobs is not None:
            require_count("jobs", jobs, most=MOST_WORKERS)
            if scheduler is not None:
                raise InputError(
                    f"{option('jobs')} is for this machine; with {option('scheduler')}, leave it "
                    "out"
                )
        pending = self.pending()
        finished = (
            workers.locally(pending, jobs)
            if scheduler is None
            else workers.on_cluster(pending, scheduler)
        )
        with closing(finished):
            for job, rows in finished:
                write_atomically(self._path(job), json.dumps(rows))
                advance()
        return {
            name: Results(row for job in jobs for row in self._rows(job))
            for name, jobs in self.jobs.items()
        }

    def _path(self, job: Job) -> Path:
        return self._folder / f"{job.experiment}-{job.key}.json"

    def _rows(self, job: Job) -> list[Row]:
        try:
            rows: list[Row] = json.loads(self._path(job).read_bytes())
        except (OSError, ValueError) as error:
            raise InputError(f"{self._path(job)} is damaged; delete it and run again") from error
        return rows
