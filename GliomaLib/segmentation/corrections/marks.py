"""How each 1 mm voxel of a tumour relates to a click that names another part, and what the network thinks of it.

The shipped perceptrons read these features in this order. After a change, fit them again: Utilities/fit_clicks.py.
"""

import numpy as np

from GliomaLib.core.filters import Box, WeightedMeans, connected_pieces, distances_from, gaussian, halve
from GliomaLib.segmentation.corrections.features import Candidates, crossing_chance
from GliomaLib.segmentation.corrections.graph import VoxelGraph
from GliomaLib.segmentation.corrections.scans import COARSE_MM, CompactScans
from GliomaLib.segmentation.corrections.second_opinion import log_chances
from GliomaLib.segmentation.relabeling import ENHANCING, NECROSIS, OEDEMA

REACH_MM = 60
_CLICK_MM = 1.5
_SHARP_MM, _SMOOTH_MM = 0.6, 1.5  # A ring is thin, and a core that does not enhance is faint.
_DENSITIES_MM = (2, 6)
_USUAL_ENHANCEMENT_SPREADS = 2.5
_WALK_MM = 40.0


def mark_candidates(scans: CompactScans, box: Box, parts: np.ndarray, click: tuple[int, ...], part: int) -> Candidates:
    """The voxels of other parts that are connected to the click.

    Parameters
    ----------
    scans : CompactScans
    box : Box
        Of the scans' 1 mm grid, with even sides.
    parts : ndarray of shape (z, y, x)
        In that box: 0, NECROSIS, OEDEMA or ENHANCING.
    click : tuple of int
        A voxel of `parts` that is tumour, and not yet `part`.
    part : int
    """
    distance, tumour = distances_from(click, parts.shape), parts > 0
    pieces, _ = connected_pieces(tumour & (parts != part) & (distance <= REACH_MM), by_corners=True)
    mask = pieces == pieces[click]
    own = parts[mask]
    near = (distance[mask] <= _CLICK_MM) & (own == parts[click])

    def constant(value: float) -> np.ndarray:
        return np.full(len(own), value, np.float32)

    def at_click(values: np.ndarray) -> np.ndarray:
        return constant(values[near].mean())

    features = {
        "distance": np.log(distance[mask] + 2),
        "size": constant(np.log(np.count_nonzero(own == parts[click]))),
        "share of the part": constant(np.count_nonzero(parts == part) / np.count_nonzero(tumour)),
        "as the click": own == parts[click],
    }
    for name, value in (("necrosis", NECROSIS), ("oedema", OEDEMA)):
        features |= {name: own == value, f"click in {name}": constant(parts[click] == value)}
    for name, region in (("tumour", tumour), ("part", parts == part), ("enhancing", parts == ENHANCING)):
        for mm in _DENSITIES_MM:
            density = gaussian(region, mm)[mask]
            features |= {f"{name} within {mm}": density, f"{name} within {mm}, at the click": at_click(density)}

    means, absent = WeightedMeans(scans.brain[box]), np.zeros(parts.shape, np.float32)
    smooth = {name: means(scans.fine(name, box), _SMOOTH_MM) for name in scans.channels}
    t1c = gaussian(scans.fine("t1c", box), _SHARP_MM) if "t1c" in smooth else absent
    usual = np.median(t1c[parts == ENHANCING]) if (parts == ENHANCING).any() else _USUAL_ENHANCEMENT_SPREADS
    features["below the usual enhancement"] = usual - t1c[mask]
    looks = {
        "sharp t1c": t1c,
        "ridge": t1c - means(t1c, 3),
        "gain": t1c - smooth["t1"] if "t1" in smooth else t1c,
        **{name: smooth.get(name, absent) for name in ("t1c", "t2", "flair")},
    }
    for name, look in looks.items():
        clicked = at_click(look[mask])
        features |= {name: look[mask], f"{name} at the click": clicked, f"{name} unlike": np.abs(look[mask] - clicked)}

    chances = log_chances(scans, box)[:, mask]
    opinions = {
        "chance of no tumour": chances[0],
        "chance of the part": chances[part],
        "odds against its own part": chances[part] - np.take_along_axis(chances, own[None].astype(int), 0)[0],
        "odds against the click's part": chances[part] - chances[parts[click]],
    }
    for name, opinion in opinions.items():
        features |= {name: opinion, f"{name} at the click": at_click(opinion)}

    def unlike(region: np.ndarray) -> np.ndarray:
        if not region.any():
            return constant(1)
        squares = [(scan[mask] - scan[region].mean()) ** 2 for scan in smooth.values()]
        return np.asarray(np.log(np.sqrt(np.mean(squares, axis=0)) + 0.2))

    features["unlike the click"] = unlike(mask & (distance <= _CLICK_MM))
    features["unlike the part"] = unlike(parts == part)
    features["unlike the click's part"] = unlike(parts == parts[click])
    features["click unlike its part"] = at_click(features["unlike the click's part"])
    features["random walk"] = _visits(list(smooth.values()), mask, click)[mask]
    return Candidates(box, mask, features)


def _visits(scans: list[np.ndarray], mask: np.ndarray, click: tuple[int, ...]) -> np.ndarray:
    """The logarithm of how often a walk from the click, which shuns edges, comes by. It walks on 2 mm voxels."""
    coarse = halve(mask) > 0
    source = np.zeros(coarse.shape, bool)
    source[tuple(at // COARSE_MM for at in click)] = True
    graph, looks = VoxelGraph(coarse), np.stack([halve(scan)[coarse] for scan in scans])
    steps = np.sqrt(((looks[:, graph.first] - looks[:, graph.second]) ** 2).mean(axis=0))
    visits = np.zeros(coarse.shape, np.float32)
    visits[coarse] = graph.visits(source[coarse], crossing_chance(steps), (COARSE_MM / _WALK_MM) ** 2)
    return np.asarray(np.log(visits.clip(1e-5)).repeat(COARSE_MM, 0).repeat(COARSE_MM, 1).repeat(COARSE_MM, 2))
