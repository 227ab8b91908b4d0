"""A Dask cluster as an executor."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager

from ...data import InputError

CONNECT_SECONDS = 15


@contextmanager
def executor_at(address: str | None) -> Iterator[Executor | None]:
    """Dask itself gives a dead worker's tasks to the others."""
    if address is None:
        yield None
        return
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError('--scheduler needs Dask: pip install ".[cluster]"') from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address} ({error})") from None
    with client:
        if not client.nthreads():
            raise InputError(f"the Dask scheduler at {address} has no workers")
        try:
            yield client.get_executor(pure=False)
        except KilledWorker:
            raise InputError(
                "one task has killed several workers, which may lack memory; "
                "run again to take up the finished work"
            ) from None
