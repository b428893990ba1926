"""Means over groups of table rows."""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any

Rows = list[dict[str, Any]]


def means_by(rows: Rows, keys: Sequence[str], scores: Sequence[str]) -> Rows:
    """One row for each combination of `keys`. A score that is missing or NaN is left out of its mean."""
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(row[key] for key in keys)].append(row)
    means = []
    for values, group in groups.items():
        known = {score: [row[score] for row in group if not math.isnan(row.get(score, math.nan))] for score in scores}
        means.append(
            {**dict(zip(keys, values, strict=True)), "n": len(group), **{s: fmean(v) for s, v in known.items() if v}}
        )
    return means
