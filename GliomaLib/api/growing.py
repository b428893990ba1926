"""Predicting growth."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import SimpleITK as sitk

from GliomaLib.anatomy.tissue_maps import TISSUE_TITLES
from GliomaLib.api.arguments import Named, PathLike, ScansLike, Volume, as_volume, one_blas_thread, optional_path
from GliomaLib.api.labels import Labels, as_labels
from GliomaLib.api.tables import Table
from GliomaLib.core.progress import Progress, quiet
from GliomaLib.core.provenance import Caveat
from GliomaLib.core.roles import Role
from GliomaLib.errors import GliomaError
from GliomaLib.growth.growing import Growth
from GliomaLib.growth.models import TITLES
from GliomaLib.growth.patient import Patient
from GliomaLib.imaging.outputs import Destination, Output
from GliomaLib.imaging.volumes import read_volume, read_volumes
from GliomaLib.reporting.growth_pictures import save_animation
from GliomaLib.reporting.text import warning_lines
from GliomaLib.workflows.growing import GrowthInputs, compare_on_patient, predict_growth


@dataclass(frozen=True, repr=False)
class GrowthPrediction:
    """The order in which voxels join the tumour, from which `labels` gives any smaller size."""

    growth: Growth
    patient: Patient
    tumour: Labels
    model: Path | None

    @property
    def voxels(self) -> int:
        """How many were added."""
        return self.growth.count

    @property
    def warnings(self) -> tuple[Caveat, ...]:
        """Those about the growth, the segmentation and its scans."""
        return self.growth.warnings

    def labels(self, voxels: int | None = None) -> Labels:
        """1 for the tumour given, and 2 for the first `voxels` added, by default all."""
        if voxels is not None and not 0 <= voxels <= self.voxels:
            raise GliomaError(f"The prediction holds from 0 to {self.voxels:,} voxels. Grow again for {voxels:,}.")
        return self.tumour.like(self.growth.labels(voxels))

    def save(self, path: Destination, overwrite: bool = False) -> None:
        """Write the label map at full size, as `Labels.save` does."""
        self.labels().save(path, overwrite)

    def save_animation(self, path: Destination, overwrite: bool = False) -> None:
        """Write the growth as a .gif file."""
        save_animation(self.patient, self.growth, Output.of(path, overwrite).checked(".gif"))

    @one_blas_thread()
    def compare_models(self, picture: Destination | None = None, overwrite: bool = False) -> Table:
        """Every model that can run, at this size. With `picture`, a .png file of them is written too."""
        output = None if picture is None else Output.of(picture, overwrite).checked(".png")
        rows, png = compare_on_patient(self.patient, self.voxels, self.model)
        if output:
            output.write_bytes(png)
        return Table(rows, self.warnings)

    def __repr__(self) -> str:
        growth, ml = self.growth, self.growth.grid.voxel_ml
        percent = 100 * growth.count / self.patient.tumour_voxels
        lines = [
            f"{TITLES[growth.method]} added {growth.count:,} voxels ({growth.count * ml:.1f} mL, +{percent:.0f}%)."
        ]
        if (stall := growth.stalled_at) is not None:
            lines.append(
                f"After {stall:,} voxels ({stall * ml:.1f} mL) CDM went below τ: further voxels are its best guesses."
            )
        return "\n".join([*growth.notes, *lines, *warning_lines(self.warnings)])

    def _repr_png_(self) -> bytes:
        return self.labels()._repr_png_()


@one_blas_thread()
def grow(
    labels: Labels | Volume,
    scans: ScansLike | None = None,
    *,
    ml: float | None = None,
    voxels: int | None = None,
    method: str = "cdm",
    tissues: Mapping[str, Volume] | Volume | None = None,
    tissue_order: Sequence[str] = (),
    model: PathLike | None = None,
    age: float | None = None,
    stop_at_tau: bool = False,
    checks: bool = True,
    progress: Progress = quiet,
    **names: Named,
) -> GrowthPrediction:
    """Predict where a tumour grows, not when, by the models of Morris et al. (doi:10.4304/jcp.1.7.21-31).

    Parameters
    ----------
    labels : Labels, str, Path or SimpleITK.Image
        The core grows, or the whole tumour if that is all there is.
    scans : str, Path or dict, optional
        From which tissue maps are estimated. By default those that the labels know.
    ml : float, optional
        The volume to add, in millilitres.
    voxels : int, optional
        Or the number of the label map's voxels to add.
    method : {"cdm", "ug", "gw", "margin", "front"}
        The paper's learned, uniform and grey/white models; a Euclidean margin; or a travelling front.
    tissues : dict, str, Path or SimpleITK.Image, optional
        Probability maps by "gm", "wm" and "csf"; or all of them in one 4D file or one label map.
    tissue_order : sequence of str
        For one file, the order of its first volumes or of its labels 1 to 3, such as ("csf", "gm", "wm").
    model : str or Path, optional
        A CDM from `train_growth`.
    age : float, optional
        In years, for a CDM that uses it.
    stop_at_tau : bool
        Stop where CDM stalls, as the paper does, even if that is short of the size.
    checks, **names
        As in `read_labels`.
    progress : callable, optional
        As in `segment`.

    Returns
    -------
    GrowthPrediction
    """
    if (ml is None) == (voxels is None):
        raise GliomaError("Give the size either in millilitres or in voxels.", ("ml", "voxels"))
    if ml is not None and not 0 <= ml < math.inf:
        raise GliomaError(f"The size is {ml} mL. Give 0 or more.")
    labels = as_labels(labels, Role.GIVEN, scans, checks, names)
    size = round((ml or 0) / labels.visit.labels.grid.voxel_ml) if voxels is None else voxels
    volumes, order = _tissue_volumes(tissues, tissue_order)
    labels = labels.like(labels.visit.labels.placed_on(volumes)) if volumes and not labels.visit.scans else labels
    inputs = replace(GrowthInputs.of(labels.visit), tissue_volumes=volumes, tissue_order=order, age=age)
    model_file = optional_path(model)
    result = predict_growth(
        inputs, size, method, model_file, progress=progress, stop_at_tau=stop_at_tau, keep_patient=True
    )
    assert result.patient is not None
    labels.visit.prepared = result.patient.study
    return GrowthPrediction(result.growth, result.patient, labels, model_file)


def _tissue_volumes(
    tissues: Mapping[str, Volume] | Volume | None, order: Sequence[str]
) -> tuple[list[sitk.Image], Sequence[str]]:
    if tissues is None:
        return [], order
    if not isinstance(tissues, Mapping):
        source = as_volume(tissues)
        return read_volumes(source, "The tissue file") if isinstance(source, Path) else [source], order
    if set(tissues) != set(TISSUE_TITLES):
        raise GliomaError("The tissue maps are incomplete. Give all of gm, wm and csf.", tuple(TISSUE_TITLES))
    sources = {name: as_volume(volume) for name, volume in tissues.items()}
    return [
        read_volume(source, f"The {TISSUE_TITLES[name]} map") if isinstance(source, Path) else source
        for name, source in sources.items()
    ], tuple(sources)
