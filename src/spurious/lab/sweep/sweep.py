"""Run jobs, keeping each on disk as it finishes so that a sweep can resume."""

import json
from collections.abc import Callable
from contextlib import closing
from importlib import metadata
from pathlib import Path

from spurious.core.errors import InputError, option
from spurious.core.validation import require_count
from spurious.lab.sweep import workers
from spurious.lab.sweep.job import Job
from spurious.lab.sweep.results import Results, Row
from spurious.tables.output import check_writable, write_atomically

MOST_WORKERS = 1024


class Sweep:
    """Jobs by experiment, and any folder that holds the finished ones."""

    def __init__(self, jobs: dict[str, list[Job]], folder: Path | None) -> None:
        self.jobs = jobs
        self._done: dict[str, list[Row]] = {}
        # Another release may measure differently, so its jobs are not reused.
        self._folder = folder and folder / "jobs" / metadata.version("spurious")
        if self._folder:
            try:
                self._folder.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise InputError(f"cannot write in {folder}: {error.strerror}") from error
            check_writable(self._folder / "probe")

    def pending(self) -> list[Job]:
        """Return the unfinished jobs, mixed so that the pace so far predicts the time left."""
        jobs = (job for jobs in self.jobs.values() for job in jobs)
        return sorted((job for job in jobs if not self._saved(job)), key=lambda j: j.key)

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
            by_key = {job.key: job for job in pending}
            for key, rows in finished:
                self._done[key] = json.loads(text := json.dumps(rows))  # As a resumed run has them.
                if self._folder:
                    write_atomically(self._path(by_key[key]), text)
                advance()
        return {
            name: Results(row for job in jobs for row in self._rows(job))
            for name, jobs in self.jobs.items()
        }

    def _saved(self, job: Job) -> bool:
        return self._folder is not None and self._path(job).exists()

    def _path(self, job: Job) -> Path:
        return (self._folder or Path()) / f"{job.experiment}-{job.key}.json"

    def _rows(self, job: Job) -> list[Row]:
        if job.key in self._done:
            return self._done[job.key]
        try:
            rows: list[Row] = json.loads(self._path(job).read_bytes())
        except (OSError, ValueError) as error:
            raise InputError(f"{self._path(job)} is damaged; delete it and run again") from error
        return rows
