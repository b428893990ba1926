"""Progress reports from long jobs."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

Item = TypeVar("Item")

Progress = Callable[[float, str], None]
"""Called with the share done, from 0 to 1, and the name of the current step."""


def quiet(fraction: float, step: str) -> None:
    """Report to nobody."""


def span(progress: Progress, start: float, end: float) -> Progress:
    """The reporter for a part of a job that takes it from `start` to `end`."""
    return lambda fraction, step: progress(start + fraction * (end - start), step)


def parts(items: Sequence[Item], progress: Progress) -> Iterator[tuple[Item, Progress]]:
    """Each item with the reporter for its equal part of the job."""
    for index, item in enumerate(items):
        yield item, span(progress, index / len(items), (index + 1) / len(items))
