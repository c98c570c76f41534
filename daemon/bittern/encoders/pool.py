"""Worker threads for an encoder. The runtimes release the GIL, so threads share one model."""

import itertools
import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from typing import Self, TypeVar

from bittern.arrays import Floats
from bittern.encoders.encoder import Encoder

Tag = TypeVar("Tag")
Job = tuple[Floats, Future[list[Floats]]]

STOP, URGENT, BACKLOG = range(3)


class Pool:
    """`then` turns the encoder's outputs into others while still on the worker."""

    def __init__(
        self, encoder: Encoder, then: Callable[[list[Floats]], list[Floats]] = list
    ) -> None:
        self._encoder, self._then = encoder, then
        self._jobs: queue.PriorityQueue[tuple[int, int, Job | None]] = queue.PriorityQueue()
        self._order = itertools.count()
        self._busy_since: list[float | None] = [None] * encoder.workers
        self._workers = [
            threading.Thread(target=self._work, args=(n,), name=f"worker {n}", daemon=True)
            for n in range(encoder.workers)
        ]

    def __enter__(self) -> Self:
        for worker in self._workers:
            worker.start()
        return self

    def __exit__(self, *_: object) -> None:
        for _worker in self._workers:
            self._jobs.put((STOP, next(self._order), None))
        for worker in self._workers:
            worker.join(timeout=30)

    def map(
        self, items: Iterable[tuple[Tag, Floats]], *, urgent: bool = False
    ) -> Iterator[tuple[Tag, list[Floats]]]:
        """Outputs in the order given, reading only far enough ahead to keep the workers busy."""
        pending: deque[tuple[Tag, Future[list[Floats]]]] = deque()
        for tag, windows in items:
            future: Future[list[Floats]] = Future()
            pending.append((tag, future))
            self._jobs.put((URGENT if urgent else BACKLOG, next(self._order), (windows, future)))
            while pending and (len(pending) > 2 * len(self._workers) or pending[0][1].done()):
                tag, future = pending.popleft()
                yield tag, future.result()
        for tag, future in pending:
            yield tag, future.result()

    def longest_job(self) -> float:
        """For how many seconds the slowest worker has been on its present batch."""
        now = time.monotonic()
        return max(now - (since or now) for since in self._busy_since)

    def _work(self, number: int) -> None:
        while job := self._jobs.get()[2]:
            windows, future = job
            self._busy_since[number] = time.monotonic()
            try:
                future.set_result(self._then(self._encoder.run(windows)))
            except Exception as error:
                future.set_exception(error)
            self._busy_since[number] = None
