"""A fast-marching front: round where tissue is even, stopped by CSF, and crossing the midline only in white matter."""

import numpy as np
import SimpleITK as sitk

from GliomaLib.core.filters import over_cube
from GliomaLib.growth.model import Arrival, earliest
from GliomaLib.growth.site import Site

# A Fisher-Kolmogorov front moves with the root of diffusivity, which GW takes as 5 and 10 times lower than in white.
GREY_SPEED, OTHER_SPEED = 5**-0.5, 10**-0.5
_FALX_HALF_WIDTH_MM = 1.5
_NEVER = 5000.0


class FrontGrowth:
    name = "front"
    inputs = frozenset({"tissues"})
    mm = None

    def passable(self, site: Site) -> np.ndarray:
        half_width = max(_FALX_HALF_WIDTH_MM, float(site.grid.spacing[0]) / 2)
        falx = (np.abs(site.grid.sample(site.patient.fissure, outside=99)).round(3) <= half_width) & (site.wm < 0.5)
        return site.free_of_csf & ~(falx & ~site.oedema)

    def arrival(self, site: Site, count: int, increase_ml: float) -> Arrival:
        passable = self.passable(site)
        speed = OTHER_SPEED + (1 - OTHER_SPEED) * site.wm + (GREY_SPEED - OTHER_SPEED) * site.gm
        speed = np.where(passable, np.where(site.oedema, 1, speed), 1e-6).astype(np.float32)
        marching = sitk.FastMarchingImageFilter()
        marching.SetTrialPoints(np.argwhere(site.tumour & over_cube(passable, np.maximum))[:, ::-1].tolist())
        horizon = 2 * float(site.distance.take(earliest(site.distance, passable, site.distance, count)).max(initial=1))
        while True:
            marching.SetStoppingValue(horizon)
            times = sitk.GetArrayFromImage(marching.Execute(site.grid.image(speed)))
            reached = passable & (times <= horizon)
            if np.count_nonzero(reached) >= count or not (passable & ~reached & (times < _NEVER)).any():
                return Arrival(earliest(times.clip(max=_NEVER).round(3), reached, site.distance, count))
            horizon *= 1.6
