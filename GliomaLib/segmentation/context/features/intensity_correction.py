"""Rescaling a contrast on normal tissue, so that it has the same level and spread everywhere and in every scan."""

from dataclasses import dataclass

import numpy as np

from GliomaLib.core.filters import Box, WeightedMeans, double
from GliomaLib.segmentation.context.features.bias import bias_field
from GliomaLib.segmentation.context.normalized_study import COARSE_MM, Channel, centre_and_spread

_RESIDUAL_SIGMA_MM = 24
_MAX_RESIDUAL = 1.5  # In interquartile ranges, so that lesions do not count as bias


@dataclass(frozen=True)
class IntensityCorrection:
    """The correction value × gain + offset, with gain and offset on the 2 mm grid."""

    gain: np.ndarray
    offset: np.ndarray
    spread: np.float32  # Normal tissue's interquartile range, as a fraction of its brightness

    @classmethod
    def of(cls, channel: Channel, normal: WeightedMeans, remove_residual: bool) -> "IntensityCorrection":
        """Fit the correction that removes the bias field, and gives normal tissue median 0 and interquartile range 1.

        Parameters
        ----------
        channel : Channel
            The contrast to correct.
        normal : WeightedMeans
            Gaussian means over the 2 mm voxels that count as normal tissue.
        remove_residual : bool
            Also subtract the smooth variation that a quadratic field leaves.
        """
        tissue = normal.weights > 0
        field = bias_field(channel.brightness, tissue)
        deviation = channel.brightness / field - 1
        residual: np.ndarray | np.float32 = np.float32(0)
        if remove_residual:
            limit = _MAX_RESIDUAL * channel.spread
            residual = normal(np.clip(deviation, -limit, limit), _RESIDUAL_SIGMA_MM / COARSE_MM)
        centre, spread = centre_and_spread((deviation - residual)[tissue][::3])
        return cls(channel.spread / (field * spread), (1 / field - 1 - residual - centre) / spread, spread)

    def coarse(self, channel: Channel) -> np.ndarray:
        """The corrected channel on the 2 mm grid."""
        return channel.coarse * self.gain + self.offset

    def fine(self, channel: Channel, box: Box) -> np.ndarray:
        """The corrected channel on the 1 mm grid, within a box of the 2 mm grid."""
        return channel.fine[fine_box(box)] * double(self.gain[box]) + double(self.offset[box])


def fine_box(box: Box) -> Box:
    """The box of the 1 mm grid that covers a box of the 2 mm grid."""
    return tuple(slice(2 * part.start, 2 * part.stop) for part in box)
