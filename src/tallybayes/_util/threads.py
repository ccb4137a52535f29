"""Work on threads. Native calls release the interpreter's lock, so threads share the heavy part."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from itertools import chain, islice
from typing import TypeVar

from tallybayes.errors import check_count

Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_count(threads: object) -> int:
    """Return the number of threads that a user asked for or, for None, the number of cores."""
    if threads is not None:
        return check_count(threads, "threads", 1024)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def ordered_map(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Generator[Result, None, None]:
    """Yield `work` of each item, in order. Items are drawn only as threads come free, which bounds memory.

    A single item is worked on in this thread, because starting others would cost more than it saves.
    """
    items = iter(items)
    first = deque(islice(items, 2 if threads > 1 else 1))
    has_several = len(first) > 1
    items = chain((first.popleft() for _ in range(len(first))), items)
    if not has_several:
        yield from map(work, items)
        return
    from concurrent.futures import Future, ThreadPoolExecutor

    pool = ThreadPoolExecutor(threads)
    running: deque[Future[Result]] = deque()
    try:
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) > threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
