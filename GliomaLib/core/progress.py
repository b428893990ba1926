"""Progress reports from long jobs."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

Item = TypeVar("Item")

Progress = Callable[[float, str], None]
"""Called with the fraction done, from 0 to 1, and the name of the current step."""


def quiet(fraction: float, step: str) -> None:
    """A `Progress` that ignores every report."""


def span(progress: Progress, start: float, end: float) -> Progress:
    """A `Progress` for one part of a job: it maps 0 to `start` and 1 to `end`, both fractions of the whole job."""
    return lambda fraction, step: progress(start + fraction * (end - start), step)


def parts(items: Sequence[Item], progress: Progress) -> Iterator[tuple[Item, Progress]]:
    """Yield each item with the `Progress` for its part of the job, giving all items equal parts."""
    for index, item in enumerate(items):
        yield item, span(progress, index / len(items), (index + 1) / len(items))
