"""A synthetic study: the atlas with a made-up tumour. It is no patient, and shows only that the software runs."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk

from GliomaLib.anatomy.atlas import TISSUES, shipped_atlas
from GliomaLib.core.contrasts import CONTRASTS
from GliomaLib.core.filters import gaussian
from GliomaLib.core.labels import LabelMap
from GliomaLib.core.roles import Role
from GliomaLib.simulation.augmentation import smooth_field, with_bias, with_noise

# Brightness against typical tissue, in the order of CONTRASTS.
_TISSUE_LEVELS = {"csf": (0.4, 0.45, 2.1, 0.45), "gm": (0.92, 0.94, 1.12, 1.1), "wm": (1.17, 1.12, 0.8, 0.94)}
_TUMOUR_LEVELS = {
    Role.OEDEMA: (0.88, 0.88, 1.65, 1.75),
    Role.ENHANCING: (0.88, 1.9, 1.5, 1.6),
    Role.NECROSIS: (0.62, 0.68, 2.2, 1.35),
}


@dataclass(frozen=True)
class Phantom:
    scans: dict[str, sitk.Image]
    tissues: dict[str, sitk.Image]
    truth: LabelMap


def make_phantom(
    seed: int = 0, centre: tuple[float, ...] = (30, -8, 22), radius: float = 15, mm: float = 1.0
) -> Phantom:
    """`centre` is in LPS millimetres from the middle of the brain, and `radius` is the core's: 0 for no tumour."""
    atlas, random = shipped_atlas(), np.random.default_rng(seed)
    grid = atlas.grid.isotropic(mm)
    brain = grid.sample(atlas.image("brain")) > 0.5
    # Roughened and sharpened, since an average of many brains has no folds.
    texture = [gaussian(random.standard_normal(grid.shape, np.float32), 1.8 / mm) for _ in TISSUES]
    fractions = np.stack(
        [
            (grid.sample(atlas.image(name)) + 0.01) * np.exp(0.35 * rough / rough.std())
            for name, rough in zip(TISSUES, texture, strict=True)
        ]
    )
    fractions = fractions**3 / (fractions**3).sum(axis=0) * brain

    distance = np.sqrt(sum(grid.projected(axis, -offset) ** 2 for axis, offset in zip(np.eye(3), centre, strict=True)))
    lumpy = distance * (1 + 0.1 * smooth_field(grid.shape, random, knots=16))
    regions = {
        Role.OEDEMA: lumpy < radius * (1.35 + 0.45 * gaussian(fractions[2], 2 / mm)),
        Role.ENHANCING: lumpy < radius,
        Role.NECROSIS: lumpy < 0.62 * radius,
    }
    regions = {role: region & brain for role, region in regions.items()}

    scans = {}
    for index, contrast in enumerate(CONTRASTS):
        array = 0.6 * np.tensordot(
            np.array([_TISSUE_LEVELS[name][index] for name in TISSUES], np.float32), fractions, 1
        )
        array += 0.4 * grid.sample(atlas.image(contrast))
        for role, region in regions.items():
            array += gaussian(region, 0.9 / mm) * (
                _TUMOUR_LEVELS[role][index] * (1 + 0.05 * texture[0] / texture[0].std()) - array
            )
        array = with_noise(with_bias(array * brain, 0.03, random), 0.025, random)
        scans[contrast] = grid.image((np.maximum(500 * array, 1) * brain).astype(np.int16))
    tissues = {name: grid.image(fraction.astype(np.float32)) for name, fraction in zip(TISSUES, fractions, strict=True)}
    return Phantom(scans, tissues, LabelMap.from_masks(grid, regions))
