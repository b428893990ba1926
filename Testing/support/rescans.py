"""The same patient scanned again, with nothing changed but the scanning."""

import numpy as np
import SimpleITK as sitk

from GliomaLib.core.grids import Grid
from GliomaLib.simulation.augmentation import with_bias

# Degrees about the three axes, the shift in mm, the noise as a share of the median, and the strength of the shading
WAYS = {
    "turned": ((0, 0, 5), (2, -3, 0), 0.03, 0),
    "nodding": ((5, 2, -2), (-1, 2, 2), 0.02, 0),
    "shaded": ((0, 0, -8), (-3, 1, 0), 0.05, 0.08),
}


def rescanned(scans, way):
    degrees, shift, noise, shading = WAYS[way]
    centre = Grid.of(next(iter(scans.values()))).centre().tolist()
    movement, again = sitk.Euler3DTransform(centre, *np.radians(degrees).tolist(), shift), {}
    for seed, (name, image) in enumerate(scans.items()):
        random, grid = np.random.default_rng(seed), Grid.of(image)
        array = with_bias(grid.sample(image, transform=movement), shading, random)
        grain = random.normal(0, noise * np.median(array[array > 0]), array.shape)
        again[name] = grid.image(np.where(array != 0, np.maximum(array + grain, 1), 0).astype(np.float32))
    return again
