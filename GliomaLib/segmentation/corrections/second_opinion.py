"""What the shipped network makes of each voxel's part. Where it hesitated, a mark has the least to overcome."""

from weakref import WeakKeyDictionary

import numpy as np

from GliomaLib.core.filters import Box
from GliomaLib.segmentation.corrections.scans import CompactScans
from GliomaLib.segmentation.models import load_segmentation_model
from GliomaLib.segmentation.network.architecture import CAVITY
from GliomaLib.segmentation.network.inputs import Shown, as_shown
from GliomaLib.segmentation.network.model import NetworkModel

_LEAST = 1e-3  # Of a probability
_regions: WeakKeyDictionary[CompactScans, np.ndarray] = WeakKeyDictionary()


def log_chances(scans: CompactScans, box: Box) -> np.ndarray:
    """(part, z, y, x) in a box of the 1 mm grid, for the parts 0 (no tumour) to 3. Only the first call takes time."""
    if scans not in _regions:
        _regions[scans] = _network_regions(scans)
    whole, core, enhancing = _regions[scans][(slice(None), *box)].astype(np.float32)
    return np.log(np.maximum([1 - whole, core - enhancing, whole - core, enhancing], 0) + np.float32(_LEAST))


def _network_regions(scans: CompactScans) -> np.ndarray:
    if "t1c" not in scans.channels:  # It knows no parts then.
        return np.zeros((CAVITY, *scans.brain.shape), np.float16)
    model = load_segmentation_model("network")
    assert isinstance(model, NetworkModel)
    shown = Shown(as_shown({name: scans.fine(name, (slice(None),) * 3) for name in scans.contrasts}), scans.brain)
    return model.regions(shown)[:CAVITY].astype(np.float16)
