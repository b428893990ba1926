"""The worst errors of diameters and volumes on rotated ellipsoids, at several voxel sizes."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[2] / "Testing"))
import numpy as np

from support.shapes import centred_grid, ellipsoid_errors

if __name__ == "__main__":
    for spacing in ((0.5, 0.5, 1), (1, 1, 1), (0.9, 0.9, 3), (0.7, 0.7, 5), (2, 2, 2), (3, 1, 1)):
        errors = [ellipsoid_errors(centred_grid(70, spacing), seed, (14, 9, 8)) for seed in range(24)]
        print("{}: {:.1f} mm, {:.1%}".format(spacing, *np.max(errors, axis=0)))
