"""Where jobs run: on this machine's cores with joblib, or on a Dask cluster."""

from collections.abc import Generator, Sequence
from concurrent.futures import CancelledError
from typing import TypeAlias

from spurious.core.errors import InputError
from spurious.core.extras import needs_extra
from spurious.lab.sweep.job import Job, perform
from spurious.lab.sweep.results import Row

Finished: TypeAlias = Generator[tuple[str, list[Row]], None, None]

_CONNECT_SECONDS = 10


def locally(jobs: Sequence[Job], workers: int | None) -> Finished:
    """Yield each job's key and rows as it finishes, using every core unless `workers` is given."""
    from joblib import Parallel, delayed

    pool = Parallel(workers or -1, return_as="generator_unordered", batch_size=1)
    yield from pool(delayed(perform)(job) for job in jobs)


def on_cluster(jobs: Sequence[Job], scheduler: str) -> Finished:
    """Yield each job's key and rows as it finishes. The workers must have this package."""
    with needs_extra("dask"):
        from distributed import Client, KilledWorker, as_completed
        from distributed.comm import get_address_host_port

    try:
        get_address_host_port(scheduler)  # A client with a malformed address hangs as it closes.
        client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {scheduler!r}: {error}") from error
    with client:
        if not client.nthreads():
            raise InputError(f"the Dask scheduler at {scheduler!r} has no workers; start one")
        for future in as_completed(client.map(perform, jobs, pure=False), loop=client.loop):
            try:
                yield future.result()
            except ModuleNotFoundError as error:
                raise InputError(f"install spurious on every Dask worker: {error}") from error
            except (CancelledError, KilledWorker, OSError) as error:
                raise InputError(
                    f"the Dask cluster at {scheduler!r} failed ({type(error).__name__}); "
                    "finished jobs are saved, so run the same command to resume"
                ) from error
