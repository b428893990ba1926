"""Post-processing on the 1 mm grid: removing false positives, and labelling the tumour's parts.

The numbers were tuned on the training set. A voxel is 1 mm³, so volumes are counts of voxels.
"""

import numpy as np
from scipy import ndimage

from GliomaLib.core.filters import gaussian, over_cube
from GliomaLib.segmentation.relabeling import ENHANCING, NECROSIS, OEDEMA

_MIN_PROBABILITY = 0.02  # Anything lower is set to zero.
_LESION_PROBABILITY = 0.4  # Candidate lesions are the connected components above this.
_CONFIDENT_PROBABILITY = 0.8
_MIN_CONFIDENT_MM3 = 300
_MIN_CONFIDENT_FRACTION = 0.2  # Of a component's volume
_FALLBACK_CONFIDENT_MM3 = 1000
_MIN_CONFIDENT_PART_MM3 = 25
_CLEARED_CUBE_MM = 5  # Cleared around each voxel of a rejected component, to remove its faint rim too
# A kept lesion keeps its faint rim, for low values of θ, as far as its blurred mask stays above this level.
_RIM_SIGMA_MM, _RIM_LEVEL = 3.0, 0.01
_PART_SIGMA_MM = 0.6


def keep_confident_lesions(fraction: np.ndarray) -> np.ndarray:
    """Keep a connected component if enough of it is confident, whatever the size of the others.

    So a small second lesion can stay, and a healthy brain can end with nothing.

    Parameters
    ----------
    fraction : 3D float32 array
        The tumour probability, averaged over the relabeling cube.

    Returns
    -------
    3D float32 array
        `fraction`, with zeros away from the kept lesions. This is what θ thresholds.
    """
    components, count = ndimage.label(fraction > _LESION_PROBABILITY)
    size = np.bincount(components[fraction > _LESION_PROBABILITY], minlength=count + 1)
    confident = np.bincount(components[fraction > _CONFIDENT_PROBABILITY], minlength=count + 1)
    accepted = confident >= np.maximum(_MIN_CONFIDENT_MM3, _MIN_CONFIDENT_FRACTION * size)
    if not accepted.any():
        # A large, mostly unconfident component is usually a bias-field artefact if there is a clear tumour
        # elsewhere. If there is none, reporting "no tumour" would be the worse mistake.
        accepted = confident >= _FALLBACK_CONFIDENT_MM3
    kept = accepted[components]
    with_rim = (gaussian(kept, _RIM_SIGMA_MM) > _RIM_LEVEL) | kept
    rejected = over_cube((components > 0) & ~kept, np.maximum, _CLEARED_CUBE_MM) & ~kept
    return np.where(with_rim & ~rejected & (fraction > _MIN_PROBABILITY), fraction, 0)


def label_parts(probabilities: list[np.ndarray], fraction: np.ndarray) -> np.ndarray:
    """Label each voxel with the part that it would be if it were tumour, so that θ never changes a part.

    Parameters
    ----------
    probabilities : list of three 3D arrays
        Of whole tumour, core and enhancing tumour.
    fraction : 3D array
        The result of `keep_confident_lesions`.

    Returns
    -------
    3D uint8 array
        NECROSIS, OEDEMA or ENHANCING where `fraction` is positive, and 0 elsewhere.
    """
    whole, core, enhancing = (gaussian(probability, _PART_SIGMA_MM) * (fraction > 0) for probability in probabilities)
    # Enhancement with too few confident voxels is usually a vessel.
    enhancing_mask = _confident_components(enhancing > 0.5 * whole, enhancing)
    likely_core = core > 0.5 * whole
    core_mask = _confident_components(likely_core, core)
    if not core_mask.any():
        core_mask = likely_core
    return np.select([fraction == 0, enhancing_mask, core_mask], [0, ENHANCING, NECROSIS], OEDEMA).astype(np.uint8)


def _confident_components(mask: np.ndarray, probability: np.ndarray) -> np.ndarray:
    """The 26-connected components of `mask` that hold enough confident voxels."""
    components, count = ndimage.label(mask, np.ones((3, 3, 3)))
    confident = np.bincount(components[mask & (probability > _CONFIDENT_PROBABILITY)], minlength=count + 1)
    return (confident >= _MIN_CONFIDENT_PART_MM3)[components]
