"""What the network is told about an operation, and what a patch then teaches.

Told of one, it learns that a cavity is no tumour. Not told, it learns that fluid in a tumour is core, and its cavity
output only points out the fluid that an operation could explain.
"""

import numpy as np
import torch

from GliomaLib.core.filters import gaussian
from GliomaLib.segmentation.network.architecture import CAVITY, CORE, ENHANCING, WHOLE
from GliomaLib.segmentation.network.training.patches import Patch
from GliomaLib.simulation.fluid_spaces import add_cyst
from GliomaLib.simulation.resection import regrow, resect
from GliomaLib.simulation.tissue import lump, radii_between

_EARLIER_KNOWN, _BLED, _REGROWN = 0.45, 0.2, 0.45
_OFF_CENTRE_MM = 10


def operate(patch: Patch, random: np.random.Generator, resects: bool) -> None:
    """Tell of an operation. Without a resection it was a biopsy, or it lies elsewhere, or the tumour has come back."""
    before = patch.regions[WHOLE].numpy().copy()
    if resects:
        resect(patch.tissue(), _near_middle(patch, random), random)
        if random.random() < _REGROWN:
            regrow(patch.tissue(), random.random() < 0.6, random)
    _tell(patch, before, random)


def recur_as_cyst(patch: Patch, random: np.random.Generator) -> None:
    """A closed ring that is thicker than a lining. Its fluid may well be the cavity, and its wall stays tumour."""
    before = patch.regions[WHOLE].numpy().copy()
    if patch.regions[ENHANCING].any():
        patch.regions[CAVITY] = torch.from_numpy(add_cyst(patch.tissue(), False, random, bare=True))
        patch.regions[:CAVITY].clamp_(max=1 - patch.regions[CAVITY])
        regrow(patch.tissue(), False, random)
    _tell(patch, before, random)


def _tell(patch: Patch, before: np.ndarray, random: np.random.Generator) -> None:
    patch.operated = True
    if random.random() < _EARLIER_KNOWN:
        patch.earlier = _earlier_tumour(patch, before, random)


def resect_untold(patch: Patch, random: np.random.Generator) -> None:
    before = patch.regions[WHOLE].clone()
    resect(patch.tissue(), _near_middle(patch, random), random, lined=False)
    for region in (WHOLE, CORE):
        patch.regions[region].add_(before * patch.regions[CAVITY]).clamp_(max=1)


def add_doubtful_cyst(patch: Patch, random: np.random.Generator) -> None:
    patch.regions[CAVITY] = torch.from_numpy(add_cyst(patch.tissue(), random.random() < _BLED, random))


def _near_middle(patch: Patch, random: np.random.Generator) -> np.ndarray:
    return len(patch.brain) / 2 + random.uniform(-_OFF_CENTRE_MM, _OFF_CENTRE_MM, 3)


def _earlier_tumour(patch: Patch, before: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """It holds the cavity. Today's tumour may be far smaller or lie outside it, so the network cannot copy it."""
    tissue = patch.tissue()
    ball = lump(before.shape, _near_middle(patch, random), radii_between(12, 35, random), random)
    shape = gaussian(np.maximum(tissue.cavity, before * (random.random() < 0.55)), random.uniform(3, 7))
    shape = np.maximum(shape * random.uniform(1, 4), ball * (random.random() < 0.7))
    earlier = shape * (1 + 0.3 * tissue.field(random, 10)) > 0.4
    return np.asarray(np.roll(earlier, random.integers(-3, 4, 3), (0, 1, 2)) & (tissue.brain > 0))
