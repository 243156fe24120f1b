"""Time functions in turns, so that whatever slows the machine slows them alike."""

import os
import time
from contextlib import contextmanager, nullcontext, suppress
from statistics import median

ROUNDS, BURST_SECONDS = 2, 0.015
SHORTEST_SAMPLE = 1e-4  # Quicker calls are timed several at once, so that reading the clock adds nothing.
QUIET_SECONDS, MOST_PAUSES = 0.005, 40


def _until_quiet():
    """Until the last contender's threads stop spinning. ONNX Runtime's go on for 50 ms."""
    for _ in range(MOST_PAUSES):
        start = time.process_time()
        time.sleep(QUIET_SECONDS)
        if time.process_time() - start < QUIET_SECONDS / 10:
            return


@contextmanager
def _on_a_core_of_its_own():
    """Linux may leave a library's threads on their caller's core, where they wait for each other's turns."""
    cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set()
    threads, first = list(map(int, os.listdir("/proc/self/task"))) if len(cores) > 1 else [], {min(cores, default=0)}

    def place(cores_for):
        for thread in threads:
            with suppress(ProcessLookupError):
                os.sched_setaffinity(thread, cores_for(thread))

    place(lambda thread: first if thread == os.getpid() else cores - first)
    yield
    place(lambda _: cores)


def _seconds(run, calls, clock):
    start = clock()
    for _ in range(calls):
        run()
    return (clock() - start) / calls


def _burst(run, clock):
    """The first calls wake the threads and fill the caches. They are not counted."""
    end, calls = clock() + BURST_SECONDS / 3, 1
    while (seconds := _seconds(run, calls, clock)) * calls < SHORTEST_SAMPLE or clock() < end:
        calls *= 2 if seconds * calls < SHORTEST_SAMPLE else 1
    end, times = clock() + BURST_SECONDS, []
    while clock() < end or (len(times) < 2 and seconds < 10 * BURST_SECONDS):
        times.append(_seconds(run, calls, clock))
    return times


def race(contenders, threads=1):
    """Median seconds for each. One thread's own time leaves out the turns of other processes."""
    times = {name: [] for name in contenders}
    for run in contenders.values():
        run()  # Libraries start their threads now.
    with _on_a_core_of_its_own() if threads > 1 else nullcontext():
        for name, run in [*contenders.items()] * ROUNDS:
            if threads > 1:
                _until_quiet()
            times[name] += _burst(run, time.perf_counter if threads > 1 else time.thread_time)
    return {name: median(own) for name, own in times.items()}
