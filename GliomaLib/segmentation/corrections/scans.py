"""The scans as corrections need them: small enough to pass between processes and to keep in a scene."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import SimpleITK as sitk

from GliomaLib.core.filters import Box, halve
from GliomaLib.core.grids import Grid
from GliomaLib.core.study import Study
from GliomaLib.segmentation.network.inputs import normalized, unsaturated

COARSE_MM = 2
_STEPS_PER_SPREAD = 16
_ZERO_SPREADS = 4.5  # About how far below the healthy brain no signal lies


@dataclass(frozen=True, eq=False)
class CompactScans:
    """Aligned scans at one byte a voxel, in spreads from the healthy brain's median.

    Attributes
    ----------
    grid : Grid
        A study's: 1 mm, with even sides.
    channels : dict of ndarray of int8
        By contrast.
    brain : ndarray of bool
    """

    grid: Grid
    channels: dict[str, np.ndarray]
    brain: np.ndarray

    @classmethod
    def of(cls, study: Study) -> "CompactScans":
        channels = {
            name: np.rint(normalized(scan, study.brain) * _STEPS_PER_SPREAD).clip(-127, 127).astype(np.int8)
            for name, scan in study.channels.items()
        }
        return cls(study.grid, channels, study.brain)

    @property
    def contrasts(self) -> tuple[str, ...]:
        return tuple(self.channels)

    def stacked(self) -> np.ndarray:
        """To store beside `grid` and `contrasts`: uint8 (z, y, x, component), the brain and then each contrast."""
        return np.stack([self.brain.astype(np.uint8), *(each.view(np.uint8) for each in self.channels.values())], -1)

    @classmethod
    def from_stacked(cls, stacked: np.ndarray, grid: Grid, contrasts: Sequence[str]) -> "CompactScans":
        channels = {name: stacked[..., index].astype(np.int8) for index, name in enumerate(contrasts, 1)}
        return cls(grid, channels, stacked[..., 0] > 0)

    @property
    def lesion_contrast(self) -> str:
        """The scan that best shows the whole tumour."""
        return next(name for name in ("flair", "t2", *self.channels) if name in self.channels)

    def fine(self, contrast: str, box: Box) -> np.ndarray:
        return self.channels[contrast][box] / np.float32(_STEPS_PER_SPREAD)

    def linear(self, contrast: str) -> np.ndarray:
        """A whole scan without the squeezing of its extremes, as the eye is used to it."""
        return unsaturated(self.channels[contrast] / np.float32(_STEPS_PER_SPREAD))

    @cached_property
    def coarse_grid(self) -> Grid:
        size = tuple(side // COARSE_MM for side in self.grid.size)
        return Grid(size, self.grid.points(np.full(3, 0.5)), self.grid.axes * COARSE_MM)

    @cached_property
    def coarse_brain(self) -> np.ndarray:
        """The share of each 2 mm voxel that is brain."""
        return halve(self.brain)

    @cached_property
    def coarse(self) -> np.ndarray:
        """(contrast, z, y, x) on `coarse_grid`."""
        scale = np.maximum(self.coarse_brain, 1 / 8) * _STEPS_PER_SPREAD
        return np.stack([halve(channel) / scale for channel in self.channels.values()])

    def coarse_box(self, point: np.ndarray, reach_mm: float) -> tuple[Box, tuple[int, ...]]:
        """The part of `coarse_grid` within reach of a point, and the point's voxel in that part."""
        shape, reach = np.array(self.coarse_grid.shape), int(reach_mm // COARSE_MM)
        voxel = np.clip(np.rint(self.grid.indices(point)).astype(int) // COARSE_MM, 0, shape - 1)
        low, high = np.maximum(voxel - reach, 0), np.minimum(voxel + reach + 1, shape)
        return tuple(map(slice, low.tolist(), high.tolist())), tuple((voxel - low).tolist())

    def even_box(self, points: np.ndarray) -> Box:
        """The voxels of `grid` around some points, as whole voxels of `coarse_grid`."""
        return fine_box(self._coarse_around(points))

    def _coarse_around(self, points: np.ndarray) -> Box:
        return tuple(
            slice(part.start // COARSE_MM, -(-part.stop // COARSE_MM)) for part in self.grid.box_around(points)
        )

    def as_study(self) -> Study:
        """With intensities that are positive in the brain, as a scanner's are."""
        zero = np.float32(_ZERO_SPREADS * _STEPS_PER_SPREAD)
        channels = {name: np.maximum(scan + zero, 1) * self.brain for name, scan in self.channels.items()}
        return Study(self.grid, channels, self.brain, self.grid, ())

    def coarsened(self, image: sitk.Image) -> np.ndarray:
        """The mean of a mask or a probability in each voxel of `coarse_grid`."""
        box = self._coarse_around(Grid.of(image).corners())
        result = np.zeros(self.coarse_grid.shape, np.float32)
        result[box] = halve(self.grid.crop(fine_box(box)).sample_labels(image))
        return result


def fine_box(coarse: Box) -> Box:
    return tuple(slice(part.start * COARSE_MM, part.stop * COARSE_MM) for part in coarse)
