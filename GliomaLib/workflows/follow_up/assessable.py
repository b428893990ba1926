"""What keeps a visit's sizes from being compared, in sentences that name the visit."""

from collections.abc import Sequence

import numpy as np

from GliomaLib.core.contrasts import listed
from GliomaLib.core.labels import LabelMap
from GliomaLib.core.provenance import Caveat
from GliomaLib.core.roles import TUMOUR_ROLES, Role
from GliomaLib.measures.extent import SPECK_ML, enhances
from GliomaLib.workflows.follow_up.like_with_like import Basis, segment_by
from GliomaLib.workflows.follow_up.prepared import PreparedVisit, moved_points
from GliomaLib.workflows.follow_up.store import Arrays, Store

_CLEARANCE_MM = 3.0  # A tumour this near to where a scan ends may go on beyond it.
_MOST_UNSEEN_FRACTION = 0.01
_SAMPLED_POINTS = 3000
_MOST_CHANGE_BY_CONTRASTS = 0.1  # A quarter of RANO's least threshold by volume


def why_no_enhancement(visit: PreparedVisit) -> str:
    """Nothing if it can be judged."""
    if "t1c" in visit.contrasts:
        return ""
    if "t1c" not in visit.given.contrasts:
        return f"The {visit.given.label} study has no T1C, so its enhancement is not assessable."
    return f"The {visit.given.label} study's T1C shows no contrast agent, so its enhancement is not assessable."


def why_not_covered(visits: Sequence[PreparedVisit], index: int) -> str:
    """A visit must show where the tumour has been so far, and where the next visit has it."""
    visit = visits[index]
    points = np.vstack(
        [moved_points(_surroundings(each.labels), each.towards(visit.to_first)) for each in visits[: index + 2]]
    )
    # Enhancement is judged on T1C, and the tumour's extent on FLAIR or else T2.
    extent = next((name for name in ("flair", "t2") if name in visit.contrasts), None)
    needed = [name for name in visit.contrasts if name in ("t1c", extent)] or list(visit.study.channels)
    unseen = {name: np.count_nonzero(~visit.study.imaged(points, name)) for name in needed}
    if short := [name for name, count in unseen.items() if count > _MOST_UNSEEN_FRACTION * len(points)]:
        label = visit.given.label
        return f"The {label} {listed(short)} does not show all of the tumour, so its change is not assessable."
    return ""


def _surroundings(labels: LabelMap) -> np.ndarray:
    """A sample of the tumour's points (n, 3), each moved a little in six directions."""
    voxels = np.argwhere(labels.mask(*TUMOUR_ROLES))
    points = labels.grid.points(voxels[:: 1 + len(voxels) // _SAMPLED_POINTS])
    return np.vstack([points + _CLEARANCE_MM * step for step in (*np.eye(3), *-np.eye(3))])


def why_not_alike(visits: Sequence[PreparedVisit], index: int, store: Store) -> str:
    """For the odd visit that lacks contrasts which the others use.

    The nearest visit that has them is segmented with and without, which shows what their loss does to this tumour.
    """
    visit = visits[index]
    if visit.basis is None:
        return ""
    fewer = Basis(visit.basis.extent, visit.basis.extent)
    nearest_first = sorted(range(len(visits)), key=lambda other: abs(other - index))
    fuller = (visits[at] for at in nearest_first if set(visits[at].contrasts_used) > set(fewer.extent))
    if (other := next((each for each in fuller if set(each.contrasts_used) <= set(each.contrasts)), None)) is None:
        return ""
    on_flair = not enhances(other.labels)
    if not on_flair and "t1c" not in fewer.extent:  # Its enhancement is not assessable in any case.
        return ""

    def volumes() -> Arrays:
        bases = Basis(other.contrasts_used, other.contrasts_used), fewer
        found = [segment_by(each, other.study, visit.given.options).labels(visit.given.theta) for each in bases]
        roles = TUMOUR_ROLES if on_flair else (Role.ENHANCING,)
        return {"ml": np.array([np.count_nonzero(labels.mask(*roles)) * labels.grid.voxel_ml for labels in found])}

    inputs = "loss", other.given.key, other.contrasts_used, fewer, visit.given.options, visit.given.theta, on_flair
    with_all, without = store.kept(inputs, volumes)["ml"]
    if abs(without - with_all) <= max(_MOST_CHANGE_BY_CONTRASTS * with_all, SPECK_ML):
        return ""
    missing = listed([name for name in other.contrasts_used if name not in fewer.extent])
    return (
        f"The {visit.given.label} study lacks {missing}, which alone would change this tumour from {with_all:.1f} to"
        f" {without:.1f} mL, so it is not assessable unless a person corrects its segmentation."
    )


def differences(visits: Sequence[PreparedVisit]) -> list[Caveat]:
    """What differs in how the segmentations were made, of those that say."""
    made = [visit.labels.provenance for visit in visits if visit.labels.provenance.method]
    if len({each.method for each in made}) > 1:
        how = "by different methods"
    elif len({each.theta for each in made}) > 1:
        how = "at different θ"
    elif len({visit.contrasts_used for visit in visits} - {()}) > 1:
        how = "from different contrasts"
    else:
        return []
    message = f"The segmentations were made {how}, which alone can change their sizes. Check them against each other."
    return [Caveat("made-differently", message)]
