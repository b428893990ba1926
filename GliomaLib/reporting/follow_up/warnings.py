"""Which warnings need the reader to do something, and so belong on the first page."""

from collections.abc import Iterable

from GliomaLib.core.provenance import Caveat

# The visit's category, or a warning of the timeline's own, already says what follows from these.
_NEVER = {"no-enhancement", "not-assessable", "enhancement-not-assessable", "cavity-not-found", "extent-unknown"}
# These ask for a look at the segments, which a check has given them.
_UNTIL_CHECKED = {
    *("no-cavity", "possible-cavity", "cavity-found", "made-differently", "segmented-again", "model-replaced"),
    *("partial-brain", "short-scan", "brain-mask", "warnings-lost", "doubtful"),
}


def split_by_action(warnings: Iterable[Caveat], checked: bool) -> tuple[list[Caveat], list[Caveat]]:
    """Those that need action, and the others. `checked` says whether a person has checked every visit."""
    unique, quiet = list(dict.fromkeys(warnings)), _NEVER | (_UNTIL_CHECKED if checked else set())
    return [each for each in unique if each.code not in quiet], [each for each in unique if each.code in quiet]
