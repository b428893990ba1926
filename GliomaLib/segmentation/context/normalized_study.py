"""A study as the context forest sees it: normalized contrasts at 1 mm and at 2 mm."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from GliomaLib.anatomy.midline import Plane, midsagittal_plane
from GliomaLib.core.filters import halve
from GliomaLib.core.threads import in_threads


@dataclass(frozen=True)
class Channel:
    """One contrast, less its median and over its interquartile range."""

    fine: np.ndarray  # float16, so that a training set fits in memory
    coarse: np.ndarray
    spread: np.float32  # The interquartile range, as a share of typical tissue's brightness

    @property
    def brightness(self) -> np.ndarray:
        """At 2 mm, with typical tissue at 1."""
        return 1 + self.coarse * self.spread


@dataclass(frozen=True)
class NormalizedStudy:
    channels: dict[str, Channel]
    fine_brain: np.ndarray
    coarse_brain: np.ndarray
    midline: Plane

    @classmethod
    def of(cls, arrays: dict[str, np.ndarray], brain: np.ndarray) -> "Scan":
        """From aligned 1 mm arrays with even sides, which are zero where they have no data."""
        brain_fraction = halve(brain)
        coarse_brain = brain_fraction >= 0.5

        def channel(array: np.ndarray) -> Channel:
            valid = brain & (array != 0)
            values = array[valid][::7]
            centre, spread = centre_and_spread(values)
            fine = np.clip((array - centre) / spread, -40, 60) * valid
            # The darkest voxels stand in for zero, which z-scoring may have moved.
            level = max(centre - np.float32(np.percentile(values, 0.2)), spread / 2)
            return Channel(
                fine.astype(np.float16), halve(fine) / np.maximum(brain_fraction, 0.5) * coarse_brain, spread / level
            )

        channels = in_threads(channel, arrays.values())
        midline = midsagittal_plane((np.clip(channels[0].coarse, -2, 2) + 3) * coarse_brain, coarse_brain)
        return cls(dict(zip(arrays, channels, strict=True)), brain, coarse_brain, midline)

    @property
    def coarse(self) -> dict[str, np.ndarray]:
        return {name: channel.coarse for name, channel in self.channels.items()}

    def only(self, contrasts: Iterable[str]) -> "Scan":
        return replace(self, channels={name: self.channels[name] for name in contrasts})


def centre_and_spread(values: np.ndarray) -> tuple[np.float32, np.float32]:
    low, centre, high = np.percentile(values, [25, 50, 75])
    return np.float32(centre), np.float32(high - low or values.std() or 1)
