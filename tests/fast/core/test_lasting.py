from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

from opgold.fast.core.lasting import lasting


def test_threads_that_miss_at_once_all_get_the_result_that_is_kept():
    barrier = Barrier(2, timeout=60)

    @lasting
    def table(size):
        barrier.wait()
        return [0] * size

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(table, [3, 3])
    assert first is second is table(3)
