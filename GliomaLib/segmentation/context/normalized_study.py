"""A study as the cascade sees it: normalized contrasts on a fine (1 mm) and a coarse (2 mm) grid."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from GliomaLib.anatomy.midline import Plane, midsagittal_plane
from GliomaLib.core.filters import halve
from GliomaLib.core.threads import in_threads

COARSE_MM = 2  # The side of a coarse voxel
_INTENSITY_LIMITS = (-40, 60)  # In interquartile ranges from the median
_DARKEST_PERCENTILE = 0.2
_SAMPLE_STEP = 7  # Percentiles are estimated from every seventh voxel, for speed.


@dataclass(frozen=True)
class Channel:
    """One contrast, as (value - median) / interquartile range within the brain, and zero where it has no data."""

    fine: np.ndarray  # float16, so that a training set fits in memory
    coarse: np.ndarray
    spread: np.float32  # The interquartile range, as a fraction of typical tissue's brightness

    @property
    def brightness(self) -> np.ndarray:
        """The coarse values on a ratio scale: 0 is no signal and 1 is typical tissue."""
        return 1 + self.coarse * self.spread


@dataclass(frozen=True)
class NormalizedStudy:
    """A study's channels by contrast, its brain mask on both grids, and its midsagittal plane on the coarse grid."""

    channels: dict[str, Channel]
    fine_brain: np.ndarray
    coarse_brain: np.ndarray
    midline: Plane

    @classmethod
    def of(cls, arrays: dict[str, np.ndarray], brain: np.ndarray) -> "NormalizedStudy":
        """Normalize a study.

        Parameters
        ----------
        arrays : dict of 3D arrays
            Aligned 1 mm scans by contrast, with even sides, and zero where they have no data.
        brain : 3D bool array
            The brain mask, of the same shape.
        """
        brain_fraction = halve(brain)
        coarse_brain = brain_fraction >= 0.5

        def channel(array: np.ndarray) -> Channel:
            valid = brain & (array != 0)
            values = array[valid][::_SAMPLE_STEP]
            centre, spread = centre_and_spread(values)
            fine = np.clip((array - centre) / spread, *_INTENSITY_LIMITS) * valid
            # Brightness is measured from the darkest voxels, since zero is not "no signal" in a z-scored scan.
            level = max(centre - np.float32(np.percentile(values, _DARKEST_PERCENTILE)), spread / 2)
            return Channel(
                fine.astype(np.float16), halve(fine) / np.maximum(brain_fraction, 0.5) * coarse_brain, spread / level
            )

        channels = in_threads(channel, arrays.values())
        midline = midsagittal_plane((np.clip(channels[0].coarse, -2, 2) + 3) * coarse_brain, coarse_brain)
        return cls(dict(zip(arrays, channels, strict=True)), brain, coarse_brain, midline)

    @property
    def coarse(self) -> dict[str, np.ndarray]:
        """Each contrast's values on the 2 mm grid."""
        return {name: channel.coarse for name, channel in self.channels.items()}

    def only(self, contrasts: Iterable[str]) -> "NormalizedStudy":
        """The same study with only these contrasts."""
        return replace(self, channels={name: self.channels[name] for name in contrasts})


def centre_and_spread(values: np.ndarray) -> tuple[np.float32, np.float32]:
    """The median and the interquartile range. A range of zero gives way to the standard deviation, and then to 1."""
    low, centre, high = np.percentile(values, [25, 50, 75])
    return np.float32(centre), np.float32(high - low or values.std() or 1)
