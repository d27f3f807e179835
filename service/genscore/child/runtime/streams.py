"""Keep every core busy while rows stay in the file's order and memory stays flat."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from genscore.child.row_columns import Columns, concatenated, sliced

Item = TypeVar("Item")
Result = TypeVar("Result")


class Workers(ThreadPoolExecutor):
    def __init__(self, threads: int) -> None:
        super().__init__(threads)
        self.threads = threads

    def in_order(self, function: Callable[[Item], Result], items: Iterable[Item], ahead: int) -> Iterator[Result]:
        """Like `map`, which would start every item at once; this keeps `ahead` of them going for each thread."""
        running: deque[Future[Result]] = deque()
        try:
            for item in items:
                running.append(self.submit(function, item))
                if len(running) > ahead * self.threads:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            for future in running:
                future.cancel()


@dataclass(frozen=True)
class Block:
    """Consecutive rows."""

    tensors: tuple[NDArray[Any], ...]
    columns: Columns
    """The label, and the other columns that the scored rows keep."""
    share: float | None

    def __len__(self) -> int:
        return len(self.tensors[0])

    def __getitem__(self, part: slice) -> "Block":
        columns = {name: sliced(values, part) for name, values in self.columns.items()}
        return Block(tuple(tensor[part] for tensor in self.tensors), columns, self.share)


def in_blocks(chunks: Iterable[Block], size: int) -> Iterator[Block]:
    """Exactly `size` rows at a time, and then the rest: so batches do not depend on how a format cuts its chunks."""
    waiting: list[Block] = []
    missing = size
    for chunk in chunks:
        start = 0
        while start + missing <= len(chunk):
            yield _joined([*waiting, chunk[start : start + missing]])
            start, waiting, missing = start + missing, [], size
        if start < len(chunk):
            waiting.append(chunk[start:])
            missing -= len(chunk) - start
    if waiting:
        yield _joined(waiting)


def _joined(parts: list[Block]) -> Block:
    if len(parts) == 1:
        return parts[0]
    tensors = tuple(map(np.concatenate, zip(*(part.tensors for part in parts), strict=True)))
    columns = {name: concatenated([part.columns[name] for part in parts]) for name in parts[0].columns}
    return Block(tensors, columns, parts[-1].share)
