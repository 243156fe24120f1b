"""Run jobs on a Dask cluster. A task's messages arrive only with its result, so one that is run again counts once."""

import os
from concurrent.futures import CancelledError
from functools import partial
from importlib.metadata import version
from typing import Any

from opgold.oracle.running.jobs import Listeners, in_processes
from opgold.oracle.running.processes import Item, Job
from opgold.spec.errors import UsageError

CONNECT_SECONDS = 10
# Each task loads the backend anew, and a killed worker loses what its tasks had done.
TASKS_PER_THREAD = 4
MOST_ITEMS = 32


def _task(job: Job[Item], items: list[Item], topics: list[str], folder: str, release: str) -> list[tuple[str, Any]]:
    """The job has a process of its own, since a worker's threads share one interpreter lock and one folder."""
    if (own := version("opgold")) != release:
        raise UsageError(f"a worker of the cluster has opgold {own}, but this is {release}")
    told: list[tuple[str, Any]] = []
    listeners = {topic: partial(lambda topic, content: told.append((topic, content)), topic) for topic in topics}
    in_processes(job, items, 1, listeners, folder if os.path.isdir(folder) else None)
    return told


def on_cluster(job: Job[Item], items: list[Item], address: str, listeners: Listeners) -> None:
    try:
        from distributed import Client, KilledWorker, as_completed
        from distributed.comm import get_address_host_port
    except ImportError:
        raise UsageError("--scheduler needs Dask: pip install 'opgold[cluster]'") from None
    try:
        get_address_host_port(address)  # A client that was given a malformed address hangs as it closes.
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, NotImplementedError) as error:
        raise UsageError(f"cannot reach the scheduler {address}: {error}") from None
    with client:
        if not (threads := sum(client.nthreads().values())):
            listeners["notify"](f"waiting for a worker to join {address}")
        count = min(max(TASKS_PER_THREAD * threads, -(-len(items) // MOST_ITEMS)), len(items))
        task = partial(_task, job, topics=list(listeners), folder=os.getcwd(), release=version("opgold"))
        futures = client.map(task, [items[first::count] for first in range(count)], key="opgold", pure=False)
        try:
            for future in as_completed(futures, loop=client.loop):
                for topic, content in future.result():
                    listeners[topic](content)
        except (KilledWorker, CancelledError, ImportError) as error:
            raise UsageError(f"the cluster at {address} could not finish the run: {error}") from None
