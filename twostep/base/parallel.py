"""Work spread over threads, in order and in bounded memory."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

_BYTES_A_THREAD = 64_000_000


def usable_cores() -> int:
    return os.process_cpu_count() or 1


def ordered_map[In, Out](
    work: Callable[[In], Out],
    items: Iterable[In],
    workers: int | None = None,
    size_of: Callable[[Out], int] | None = None,
) -> Iterator[Out]:
    """Like `map`, on threads (one a core by default), with at most two items a thread in flight.

    With `size_of`, which gives a result's bytes, fewer are in flight while the results are huge.
    """
    workers = workers or usable_cores()
    pool = ThreadPoolExecutor(workers)
    pending: deque[Future[Out]] = deque()
    room = 2 if size_of else 2 * workers
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            while pending and (len(pending) >= room or pending[0].done()):
                if size_of and (size := size_of(pending[0].result())):
                    room = min(max(workers * _BYTES_A_THREAD // size, 2), 2 * workers)
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
