"""What the steroid doses allow: more of them rules out a response, and any rules out a complete one."""

from collections.abc import Sequence
from itertools import pairwise

from GliomaLib.measures.response.visits import Steroids

_REPLACEMENT_MG = 0.75  # Of dexamethasone a day: a physiological replacement, which is no treatment


def dose_of(steroids: Steroids | None) -> float | None:
    """Milligrams a day, if they are known."""
    if steroids == "none":
        return 0.0
    return None if steroids is None or isinstance(steroids, str) else steroids


def more_than_at_baseline(course: Sequence[Steroids | None]) -> bool | None:
    """For the visits from the baseline to now. None if what was supplied cannot tell."""
    first, now = dose_of(course[0]), dose_of(course[-1])
    if now is not None and (first is not None or now <= _REPLACEMENT_MG):
        return now > max(first or 0.0, _REPLACEMENT_MG)
    supplied = [course[0], *(each for each in course[1:] if each is not None)]
    steps = [_step(before, after) for before, after in pairwise(supplied)]
    if sum(step or 0 for step in steps) > 0:
        return True
    return None if course[-1] is None or None in steps else False


def still_taken(course: Sequence[Steroids | None]) -> bool:
    """Whether the last thing supplied says that the patient takes more than a replacement dose."""
    for steroids in reversed(course):
        if (dose := dose_of(steroids)) is not None:
            return dose > _REPLACEMENT_MG
        if steroids != "same":
            return steroids is not None
    return False


def _step(before: Steroids | None, after: Steroids | None) -> int | None:
    if after in ("less", "same", "more"):
        return ("less", "same", "more").index(after) - 1
    earlier, later = dose_of(before), dose_of(after)
    if earlier is None or later is None:
        return None
    return (later > earlier) - (later < earlier)
