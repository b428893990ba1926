"""A fast-marching front: round where tissue is even, stopped by CSF, and crossing the midline only in white matter."""

import numpy as np
import SimpleITK as sitk

from GliomaLib.core.filters import over_cube
from GliomaLib.growth.domain import Domain
from GliomaLib.growth.model import Arrival, earliest

# A Fisher-Kolmogorov front moves with the root of diffusivity, which GW takes as 5 and 10 times lower than in white.
GREY_SPEED, OTHER_SPEED = 5**-0.5, 10**-0.5
_FALX_HALF_WIDTH_MM = 1.5
_NEVER = 5000.0


class FrontGrowth:
    name = "front"
    inputs = frozenset({"tissues"})
    mm = None

    def passable(self, domain: Domain) -> np.ndarray:
        half_width = max(_FALX_HALF_WIDTH_MM, float(domain.grid.spacing[0]) / 2)
        falx = (np.abs(domain.grid.sample(domain.patient.fissure, outside=99)).round(3) <= half_width) & (
            domain.wm < 0.5
        )
        return domain.free_of_csf & ~(falx & ~domain.oedema)

    def arrival(self, domain: Domain, count: int, increase_ml: float) -> Arrival:
        passable = self.passable(domain)
        speed = OTHER_SPEED + (1 - OTHER_SPEED) * domain.wm + (GREY_SPEED - OTHER_SPEED) * domain.gm
        speed = np.where(passable, np.where(domain.oedema, 1, speed), 1e-6).astype(np.float32)
        marching = sitk.FastMarchingImageFilter()
        marching.SetTrialPoints(np.argwhere(domain.tumour & over_cube(passable, np.maximum))[:, ::-1].tolist())
        horizon = 2 * float(
            domain.distance.take(earliest(domain.distance, passable, domain.distance, count)).max(initial=1)
        )
        while True:
            marching.SetStoppingValue(horizon)
            times = sitk.GetArrayFromImage(marching.Execute(domain.grid.image(speed)))
            reached = passable & (times <= horizon)
            if np.count_nonzero(reached) >= count or not (passable & ~reached & (times < _NEVER)).any():
                return Arrival(earliest(times.clip(max=_NEVER).round(3), reached, domain.distance, count))
            horizon *= 1.6
