"""One unit of a sweep. It is plain data, so any worker can run it and get the same rows."""

import hashlib
import json
from dataclasses import dataclass

from threadpoolctl import threadpool_limits

from spurious.lab.reproduce.catalogue import experiment
from spurious.lab.sweep.results import Row


@dataclass(frozen=True)
class Job:
    experiment: str
    parameters: Row

    @property
    def key(self) -> str:
        text = json.dumps([self.experiment, self.parameters], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:16]

    @property
    def seed(self) -> int:
        """Follows from what the job is, never from when or where it runs."""
        return int(self.key, 16)


def perform(job: Job) -> tuple[Job, list[Row]]:
    run = experiment(job.experiment).run
    # One BLAS thread: sums then round alike everywhere, and workers do not fight for cores.
    with threadpool_limits(1):
        return job, [job.parameters | row for row in run(job.seed, **job.parameters)]
