"""One unit of a sweep. Any worker can run it and get the same rows."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass, field

from threadpoolctl import threadpool_limits

from spurious.lab.sweep.results import Row


@dataclass(frozen=True)
class Job:
    experiment: str
    parameters: Row
    run: Callable[..., list[Row]] = field(compare=False, repr=False)
    """Takes the seed, and the parameters as keywords."""

    @property
    def key(self) -> str:
        text = json.dumps([self.experiment, self.parameters], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:16]

    @property
    def seed(self) -> int:
        """Follows from what the job is, never from when or where it runs."""
        return int(self.key, 16)


def perform(job: Job) -> tuple[str, list[Row]]:
    """Return the job's key and its rows."""
    # One BLAS thread: sums then round alike everywhere, and workers do not fight for cores.
    with threadpool_limits(1):
        return job.key, [job.parameters | row for row in job.run(job.seed, **job.parameters)]
