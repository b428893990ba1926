"""How each 2 mm voxel near a click relates to it: by distance, by paths, by appearance and by the model's opinion.

The shipped perceptrons read these features in this order. After a change, fit them again: Utilities/fit_clicks.py.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from GliomaLib.core.filters import (
    Box,
    WeightedMeans,
    bounding_box,
    connected_pieces,
    distances_from,
    gaussian,
    over_cube,
)
from GliomaLib.segmentation.corrections.graph import VoxelGraph
from GliomaLib.segmentation.corrections.scans import COARSE_MM, CompactScans

ADD_REACH_MM, REMOVE_REACH_MM = 40, 70
_LEAST_SHARE = 0.25  # Of a voxel that must be free to change
_SURE, _SURE_LOGIT = 0.995, 3.0
_EDGE_SPREADS = 0.3  # A step in intensity that a random walk crosses a quarter as often as none
_WALK_MM = 30.0
_STEP_COST = 0.02
_SURROUNDINGS_MM = 10.0
_MOST_DEPTH_MM = 30.0
_SMOOTHING_MM = 5.0


@dataclass(frozen=True)
class Candidates:
    """The voxels that a click could change."""

    box: Box  # Of the scans' coarse grid, or for a mark of their 1 mm grid
    mask: np.ndarray  # In the box
    features: dict[str, np.ndarray]  # One value for each voxel of the mask

    def table(self) -> np.ndarray:
        return np.stack(list(self.features.values()), axis=1, dtype=np.float32)


def candidates(
    scans: CompactScans, tumour: np.ndarray, probability: np.ndarray, point: np.ndarray, adding: bool
) -> Candidates:
    """`tumour`, as a share of each voxel, and `probability` lie on the scans' coarse grid. `point` is in LPS mm."""
    reach = ADD_REACH_MM if adding else REMOVE_REACH_MM
    box, click = scans.coarse_box(point, reach)
    share = np.maximum(scans.coarse_brain[box] - tumour[box], 0) if adding else tumour[box]
    distance = COARSE_MM * distances_from(click, share.shape)
    free = (share >= _LEAST_SHARE) & (distance <= reach)
    free[click] = True
    pieces, _ = connected_pieces(free)
    mask = pieces == pieces[click]

    inner = bounding_box(mask, 2)
    box = tuple(slice(a.start + b.start, a.start + b.stop) for a, b in zip(box, inner, strict=True))
    click = tuple(at - part.start for at, part in zip(click, inner, strict=True))
    mask, share, distance = mask[inner], share[inner][mask[inner]], distance[inner][mask[inner]]
    start, near = int(distance.argmin()), distance <= 1.5 * COARSE_MM

    def at_click(values: np.ndarray) -> np.ndarray:
        return np.full(len(values), values[near].mean())

    def around(volume: np.ndarray) -> np.ndarray:
        return np.asarray(gaussian(volume, _SMOOTHING_MM / COARSE_MM)[mask])

    depth = _depth_mm((tumour[box] > 0.5) != adding)[mask]
    shape = {
        "share": share,
        "size": np.full(len(share), np.log(len(share))),
        "share of the tumour": np.full(len(share), min(share.sum() / max(tumour.sum(), 1), 1)),
        "distance": np.log(distance + COARSE_MM),
        "distance in depths": np.log((distance + COARSE_MM) / (at_click(depth) + COARSE_MM)),
        "slices away": np.log(COARSE_MM * (np.abs(np.nonzero(mask)[0] - click[0]) + 1.0)),
        "depth": np.log(depth + COARSE_MM),
        "depth at the click": at_click(np.log(depth + COARSE_MM)),
        "deeper": (depth / (at_click(depth) + COARSE_MM)).clip(max=3),
        "click's share of the depth": at_click(depth) / max(depth.max(), COARSE_MM),
        "tumour around": around(tumour[box]),
        "brain around": gaussian(scans.coarse_brain, _SMOOTHING_MM / COARSE_MM)[box][mask],
    }

    likely = probability[box][mask].clip(1 - _SURE, _SURE)
    logit = np.log(likely / (1 - likely))
    opinion = {
        "logit": logit,
        "logit at the click": at_click(logit),
        "doubt around": around(np.abs(probability[box] - (tumour[box] > 0.5)) * mask),
    }

    lesion = scans.contrasts.index(scans.lesion_contrast)
    looks = np.stack([channel[box][mask] for channel in scans.coarse])
    weights = np.ones(len(looks), np.float32)
    weights[lesion] = max(len(looks) - 1, 1)  # As much as all the others
    weights /= weights.sum()
    clicked = np.median(looks[:, near], axis=1)
    typical = np.median(scans.coarse[:, tumour > 0.5], axis=1) if (tumour > 0.5).any() else clicked
    unlike_click = np.sqrt(weights @ (looks - clicked[:, None]) ** 2)
    healthy = WeightedMeans(np.maximum(scans.coarse_brain[box] - tumour[box], 0))
    # `between` is 1 for the look of the click, and 0 for that of the candidates which the model is sure about.
    sure = logit < -_SURE_LOGIT if adding else logit > _SURE_LOGIT
    other = np.zeros(len(looks)) if adding else typical
    if sure.any():
        other = np.median(looks[:, sure], axis=1)
    axis = weights * (clicked - other)
    contrast = axis @ (clicked - other) + 0.1
    between = (axis @ (looks - other[:, None]) / contrast).clip(-1, 2)
    standing_out = looks[lesion] - healthy(scans.coarse[lesion][box], _SURROUNDINGS_MM / COARSE_MM)[mask]
    appearance = {
        "brightness": looks[lesion],
        "brightness at the click": at_click(looks[lesion]),
        "stands out": standing_out,
        "click stands out": at_click(standing_out),
        "unlike the click": np.log(unlike_click + 0.2),
        "unlike the tumour": np.log(np.sqrt(weights @ (looks - typical[:, None]) ** 2) + 0.2),
        "between": between,
        "contrast": np.full(len(share), np.log(contrast)),
    }

    graph, sign = VoxelGraph(mask), -1 if adding else 1
    steps = np.sqrt(weights @ (looks[:, graph.first] - looks[:, graph.second]) ** 2)
    against = np.maximum(sign * (logit - at_click(logit)), 0) / 2
    against += np.maximum(sign * (looks[lesion] - clicked[lesion]), 0)
    costs = {
        "path over edges": steps,
        "path through unlike": graph.means(unlike_click) ** 2,
        "path against the evidence": graph.means(against),
        "path between": graph.means(np.maximum(0.7 - between, 0)),
    }
    paths = {name: np.log1p(graph.shortest(start, cost + _STEP_COST)) for name, cost in costs.items()}
    visits = graph.visits(near, crossing_chance(steps), (COARSE_MM / _WALK_MM) ** 2)
    paths["random walk"] = np.log(visits.clip(1e-4))
    return Candidates(box, mask, shape | opinion | appearance | paths)


def crossing_chance(steps: np.ndarray) -> np.ndarray:
    """How readily a random walk takes each step in intensity."""
    return np.asarray(1 / (1 + (steps / _EDGE_SPREADS) ** 2) ** 2)


def spread(found: Candidates, values: np.ndarray) -> np.ndarray:
    """Values of the candidates as a volume to interpolate: the voxels beside them take their neighbours' mean."""
    volume = np.zeros(found.mask.shape, np.float32)
    volume[found.mask] = values
    beside = over_cube(volume, np.add) / np.maximum(over_cube(found.mask.astype(np.float32), np.add), 1)
    return np.where(found.mask, volume, beside)


def _depth_mm(mask: np.ndarray) -> np.ndarray:
    if mask.all():
        return np.full(mask.shape, _MOST_DEPTH_MM)
    return np.asarray(np.minimum(COARSE_MM * ndimage.distance_transform_edt(mask), _MOST_DEPTH_MM))
