"""The four contrasts, and the names that people give them."""

import re
from collections.abc import Iterable

CONTRASTS = ("t1", "t1c", "t2", "flair")
_REFERENCE_ORDER = ("t1c", "flair", "t2", "t1")


def reference_contrast(available: Iterable[str]) -> str:
    """The contrast on whose grid the results come back."""
    return min(available, key=_REFERENCE_ORDER.index)


def listed(contrasts: Iterable[str]) -> str:
    return ", ".join(name.upper() for name in contrasts)


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z0-9]+", re.sub(r"\+\s*(c|gd|gad|km)\b", " post ", name.lower().replace("t2*", "t2 star")))


def is_label_name(name: str) -> bool:
    return bool({"seg", "label", "labels", "segmentation", "truth"} & set(_words(name)))


def says_contrast_agent(name: str) -> bool:
    return bool(
        {"post", "postcontrast", "gd", "gad", "gado", "ce", "c", "km", "contrast"} & set(_words(name))
    ) and not ({"pre", "non", "without", "wo"} & set(_words(name)))


def contrast_in_name(name: str) -> str | None:
    """The contrast that a file, volume or series name states, if any."""
    words = _words(name)
    if is_label_name(name) or {"mask", "localizer", "scout", "adc", "dwi", "swi", "star", "perfusion"} & set(words):
        return None

    def has(pattern: str) -> bool:
        return any(re.fullmatch(f"(3d)?({pattern})", word) for word in words)

    if has("t1w?(c|ce|gd|post)"):
        return "t1c"
    if has("t1[wn]?|t1pre|mprage|spgr|fspgr|bravo"):  # Before FLAIR: a "T1 FLAIR" is T1-weighted.
        return "t1c" if says_contrast_agent(name) else "t1"
    if has("(t2)?flair|t2f|tirm|darkfluid") or {"dark", "fluid"} <= set(words):
        return "flair"
    return "t2" if has("t2w?") else None
