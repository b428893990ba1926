"""Running the network on a study: the trunk on the whole brain, and the refiner where there may be tumour."""

from collections.abc import Mapping

import numpy as np
from scipy import ndimage

from GliomaLib.core.contrasts import CONTRASTS
from GliomaLib.core.filters import Box, over_cube
from GliomaLib.core.progress import Progress, quiet
from GliomaLib.core.threads import in_threads
from GliomaLib.segmentation.network.architecture import COARSEST_MM, REGIONS, TRUNK_MM, Backend, refined, trunk
from GliomaLib.segmentation.network.inputs import from_blocks, normalized, packed

_POSSIBLE, _LIKELY = 0.1, 0.5  # The trunk's probabilities at a candidate's edge and at its peak
_MARGIN_MM = 4


def region_probabilities(
    network: Backend, channels: Mapping[str, np.ndarray], brain: np.ndarray, progress: Progress = quiet
) -> np.ndarray:
    """(region, z, y, x) for whole tumour, core and enhancing tumour, from aligned 1 mm arrays with even sides."""
    progress(0, "Normalizing")
    contrasts = in_threads(lambda name: normalized(channels[name], brain) if name in channels else None, CONTRASTS)
    inputs = packed(contrasts, brain)
    inputs = np.pad(inputs, [(0, -length % (COARSEST_MM // 2)) for length in inputs.shape[:3]] + [(0, 0)])
    progress(0.15, "Finding the tumour")
    stem = network.layer("stem", inputs)
    features = trunk(network, stem)
    rough = _sigmoid(network.layer("rough", features)[..., 0])
    progress(0.7, "Outlining the tumour")
    regions = np.zeros((REGIONS, *(2 * length for length in inputs.shape[:3])), np.float32)
    for box in _candidates(rough):
        at2 = _scaled(box, 2)
        logits = from_blocks(refined(network, inputs[at2], stem[at2], features[box]))
        target = regions[(slice(None), *_scaled(box, TRUNK_MM))]
        np.maximum(target, _sigmoid(logits), out=target)
    return regions[(slice(None), *map(slice, brain.shape))]


def _candidates(rough: np.ndarray) -> list[Box]:
    """Boxes of the trunk's voxels, each around a group of places that may be tumour."""
    pieces, count = ndimage.label(rough > _POSSIBLE)
    likely = (np.bincount(pieces[rough > _LIKELY], minlength=count + 1) > 0)[pieces]
    groups, _ = ndimage.label(over_cube(likely, np.maximum, 2 * _MARGIN_MM // TRUNK_MM + 1))
    return list(ndimage.find_objects(groups))


def _scaled(box: Box, factor: int) -> Box:
    return tuple(slice(factor * part.start, factor * part.stop) for part in box)


def _sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.asarray(0.5 + 0.5 * np.tanh(logits / 2))
