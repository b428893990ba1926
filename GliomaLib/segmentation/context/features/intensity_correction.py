"""Rescaling a contrast on normal tissue, so that it has the same level and spread everywhere and in every scan."""

from dataclasses import dataclass

import numpy as np

from GliomaLib.core.filters import Box, WeightedMeans, double
from GliomaLib.segmentation.context.features.bias import bias_field
from GliomaLib.segmentation.context.normalized_study import Channel, centre_and_spread


@dataclass(frozen=True)
class IntensityCorrection:
    """value × gain + offset, with both on the 2 mm grid."""

    gain: np.ndarray
    offset: np.ndarray
    spread: np.float32  # Of normal tissue, as a share of its brightness

    @classmethod
    def of(cls, channel: Channel, normal: WeightedMeans, remove_residual: bool) -> "Levelling":
        """Divide by a quadratic bias field; with `local`, also take away what is left of the bias at 24 mm."""
        tissue = normal.weights > 0
        field = bias_field(channel.brightness, tissue)
        deviation = channel.brightness / field - 1
        residual = (
            normal(np.clip(deviation, -1.5 * channel.spread, 1.5 * channel.spread), 12)
            if remove_residual
            else np.float32(0)
        )
        centre, spread = centre_and_spread((deviation - residual)[tissue][::3])
        return cls(channel.spread / (field * spread), (1 / field - 1 - residual - centre) / spread, spread)

    def coarse(self, channel: Channel) -> np.ndarray:
        return channel.coarse * self.gain + self.offset

    def fine(self, channel: Channel, box: Box) -> np.ndarray:
        """At 1 mm, within a box of the 2 mm grid."""
        return channel.fine[fine_box(box)] * double(self.gain[box]) + double(self.offset[box])


def fine_box(box: Box) -> Box:
    return tuple(slice(2 * part.start, 2 * part.stop) for part in box)
