"""A label map that knows its scans."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import SimpleITK as sitk

from GliomaLib.api.arguments import (
    Named,
    PathLike,
    ScansLike,
    Volume,
    as_path,
    as_volume,
    diagnosis_of,
    label_names,
    one_blas_thread,
    optional_path,
    scan_files,
    stated,
)
from GliomaLib.core.contrasts import reference_contrast
from GliomaLib.core.labels import LabelMap
from GliomaLib.core.progress import Progress, quiet
from GliomaLib.core.provenance import Caveat, Origin, Provenance
from GliomaLib.core.roles import Role
from GliomaLib.errors import GliomaError
from GliomaLib.growth.targets import guideline_for
from GliomaLib.imaging import label_files
from GliomaLib.imaging.cases import ScanFiles
from GliomaLib.imaging.outputs import Destination, Output
from GliomaLib.measures.extent import is_core_only, nothing_found
from GliomaLib.reporting.text import warning_lines
from GliomaLib.workflows.exporting import LabelDestination
from GliomaLib.workflows.labelled_study import LabelledStudy

if TYPE_CHECKING:
    from GliomaLib.workflows.correcting import CompactScans, Correction
    from GliomaLib.workflows.planning import StructureSet

_LONGEST_NAME = 100


@dataclass(frozen=True, repr=False)
class Labels:
    """A segmentation, a growth prediction or a change map. In a notebook it shows three slices."""

    labelled: LabelledStudy
    files: ScanFiles | None = None
    field: sitk.Image | None = None  # The probability that θ thresholded, which guides corrections
    compact: "CompactScans | None" = None  # Kept from one correction to the next

    @property
    def image(self) -> sitk.Image:
        """The voxels: 1 necrosis and non-enhancing core, 2 oedema, 3 enhancing, 4 cavity; see `names`."""
        return self.labelled.labels.image

    @property
    def names(self) -> dict[int, str]:
        """What each value stands for, such as {1: "whole"}."""
        return {value: role.key for value, role in self.labelled.labels.roles.items()}

    @property
    def provenance(self) -> Provenance:
        """Whether it is automatic, corrected or someone else's, and the method, θ and contrasts that made it."""
        return self.labelled.labels.provenance

    @property
    def warnings(self) -> tuple[Caveat, ...]:
        """Each has a `code` for programs and a `message` for people. Those of the scans join once they are used."""
        return (self.labelled.provenance() if self.labelled.prepared else self.provenance).warnings

    @property
    def inputs(self) -> tuple[Path, ...]:
        """The files of its scans, which saving never replaces."""
        return self.files.files if self.files else ()

    def summary(self) -> str:
        """Each segment with its volume in mL."""
        return self.labelled.labels.summary()

    def save(self, path: Destination, overwrite: bool = False, source: PathLike | None = None) -> None:
        """Write the label map with its names, provenance and warnings.

        Parameters
        ----------
        path : str or Path
            Ends in .nii.gz, .nii, .seg.nrrd, .nrrd, .mha, or .dcm for DICOM SEG.
        overwrite : bool
            Replace a file that is not Glioma's own unchanged output.
        source : str or Path, optional
            For DICOM SEG, the series that was segmented. By default that of the scans.
        """
        series = optional_path(source) or reference_path(self.files)
        output = label_files.output_for(self.labelled.labels, Output.of(path, overwrite, self.inputs))
        destination = LabelDestination.checked(output, series)
        destination.write(self.labelled.labels, self.labelled.checks)

    @one_blas_thread()
    def save_rtstruct(
        self,
        path: Destination,
        overwrite: bool = False,
        source: PathLike | None = None,
        mm: float | None = None,
        progress: Progress = quiet,
        *,
        ptv: float | None = None,
        before: "Labels | ScansLike | None" = None,
        operated: bool | None = None,
        diagnosis: str | None = None,
    ) -> "StructureSet":
        """Write the parts, the GTV and a proposed CTV as an unapproved DICOM RT Structure Set.

        Parameters
        ----------
        path : str or Path
            Ends in .dcm.
        overwrite : bool
            Replace a file that is not Glioma's own unchanged output.
        source : str or Path, optional
            The DICOM series that was segmented. By default that of the scans.
        mm : float, optional
            The CTV's margin. Without it that is the guideline's, and where no CTV can be drawn a warning says why.
        progress : callable, optional
            Called with the fraction done and the present step.
        ptv : float, optional
            Also write a PTV, this many millimetres round the CTV.
        before, operated, diagnosis : optional
            As in `grow`. They decide the GTV.

        Returns
        -------
        StructureSet
            With each structure's `volumes` in mL, and the `warnings`.

        Examples
        --------
        >>> glioma.segment("dicom_study/").labels().save_rtstruct("rtstruct.dcm", mm=10)
        """
        from GliomaLib.api.segmenting import study_before_surgery
        from GliomaLib.workflows.planning import Plan, write_structure_set

        output, series = Output.of(path, overwrite, self.inputs), optional_path(source) or reference_path(self.files)
        plan = Plan(mm, ptv, study_before_surgery(before, self))
        return write_structure_set(
            self.with_history(operated, diagnosis).labelled, output, series, plan, None, progress
        )

    def with_cavity(self, path: PathLike, cavity: Named = ()) -> "Labels":
        """With a resection cavity taken out of the tumour.

        Parameters
        ----------
        path : str or Path
            A mask, or a label map of which only the cavity is taken.
        cavity : int or str, or several
            The cavity's values or segment names, in a map of several that does not name them.

        Returns
        -------
        Labels
        """
        mask = label_files.read_cavity(as_path(path), label_names({"cavity": cavity}))
        return self.like(self.labelled.labels.with_cavity(mask, self.labelled.scans.values()))

    def add(self, point: Iterable[float]) -> "Labels":
        """With a missed lesion, or a missed lobe of one, brought in with its parts.

        Parameters
        ----------
        point : three floats
            In the middle of what was missed: R, A and S in millimetres, as Slicer's Data Probe shows them.

        Returns
        -------
        Labels

        Raises
        ------
        GliomaError
            For a point outside the brain, in the tumour or in a cavity, and for labels without scans.

        Examples
        --------
        >>> glioma.segment("case/").labels().add((-31, 12, 40)).remove((20, -55, 8)).save("seg.nii.gz")
        """
        return self._clicked("add", point)

    def remove(self, point: Iterable[float]) -> "Labels":
        """Without the false piece or bulge at a point in the tumour. The point is as in `add`."""
        return self._clicked("remove", point)

    def cavity_at(self, point: Iterable[float]) -> "Labels":
        """With the resection cavity or cyst at a point marked, which then is no tumour. The point is as in `add`."""
        return self._clicked("cavity_at", point)

    def mark(self, part: str, point: Iterable[float]) -> "Labels":
        """With the tumour around a point given another part.

        Parameters
        ----------
        part : {"enhancing", "core", "oedema"}
            What it should be. "core" is necrosis or core that does not enhance.
        point : three floats
            In the middle of what has the wrong part, as in `add`.

        Returns
        -------
        Labels
        """
        return self._clicked("mark", point, part)

    def non_enhancing(self) -> "Labels":
        """The same whole tumour, with no enhancing part and with a non-enhancing core."""
        return self._clicked("non_enhancing")

    def with_operated(self, operated: bool) -> "Labels":
        """The same voxels, with a record of whether the study is after surgery."""
        from GliomaLib.workflows.correcting import with_operated

        return self.like(with_operated(self.labelled.labels, bool(stated(operated))))

    def with_diagnosis(self, diagnosis: str) -> "Labels":
        """The same voxels, with a record of the diagnosis: "glioblastoma", "grade-3" or "grade-2"."""
        labels, stated = self.labelled.labels, diagnosis_of(diagnosis)
        drawn_by = guideline_for(labels.provenance.diagnosis)
        is_ours = labels.provenance.origin is not Origin.EXTERNAL
        if is_ours and labels.has_role(Role.CTV_MARGIN) and guideline_for(stated) != drawn_by:
            raise GliomaError(
                f"This CTV was drawn by {drawn_by.title}, which is not the diagnosis now given. Draw it again from the"
                " segmentation.",
                ("diagnosis",),
            )
        return self.like(replace(labels, provenance=replace(labels.provenance, diagnosis=stated)))

    def with_history(self, operated: bool | None, diagnosis: str | None) -> "Labels":
        """`with_operated` and `with_diagnosis`, for those of the two that are not None."""
        labels = self if operated is None else self.with_operated(operated)
        return labels if diagnosis is None else labels.with_diagnosis(diagnosis)

    @one_blas_thread()
    def checked_by(self, name: str) -> "Labels":
        """The same voxels, with a record that this person has reviewed and accepted them. A correction clears it."""
        from GliomaLib.segmentation.field import without_settled_doubt

        if not name.strip() or not name.isprintable() or len(name) > _LONGEST_NAME:
            raise GliomaError(
                f"Give the checker's name, on one line of up to {_LONGEST_NAME} letters.", ("checked_by",)
            )
        self.labelled.checked_study()
        made = without_settled_doubt(self.provenance.checked_now(name.strip()))
        return self.like(replace(self.labelled.labels, provenance=made))

    def _clicked(self, action: str, point: Iterable[float] = (), part: str = "") -> "Labels":
        from GliomaLib.workflows.correcting import Action, click_at  # SciPy is slow to import.

        return self.corrected(click_at(Action(action), point, part))

    @one_blas_thread()
    def corrected(self, correction: "Correction") -> "Labels":
        """After a correction that has been parsed already. Scripts call `add` and its like."""
        from GliomaLib.workflows import correcting

        label_files.check_is_tumour(self.labelled.labels, "The label map")
        study = self.labelled.checked_study()
        if study is None:
            raise GliomaError("A correction follows the scans, and these labels have none. Read them with their scans.")
        scans = self.compact or correcting.CompactScans.of(study)
        labels = correcting.corrected(
            correcting.with_room(self.labelled.labels, study), [correction], scans, self.field
        )
        return replace(self.like(labels), compact=scans)

    def like(self, labels: LabelMap) -> "Labels":
        """Other labels on the same scans."""
        return replace(self, labelled=replace(self.labelled, labels=labels))

    def __repr__(self) -> str:
        return "\n".join(
            [
                self.summary() or nothing_found(is_core_only(self.labelled.labels), self.provenance.theta),
                f"{self.provenance}.",
                *warning_lines(self.warnings),
            ]
        )

    @one_blas_thread()
    def _repr_png_(self) -> bytes:
        from GliomaLib.reporting.pictures import captioned, png_bytes
        from GliomaLib.reporting.segment_pictures import key_slices

        picture = key_slices(self.labelled.labels, self.labelled.study() if self.labelled.scans else None)
        for line in warning_lines(self.warnings):
            picture = captioned(picture, line)
        return png_bytes(picture)


def reference_path(files: ScanFiles | None) -> Path | None:
    """The file or series that results lie on."""
    return files.paths.get(reference_contrast(files.contrasts)) if files and files.contrasts else None


def read_labels(
    labels: Volume,
    scans: ScansLike | None = None,
    *,
    brain_mask: Volume | None = None,
    checks: bool = True,
    gtv: Named = (),
    ctv: Named = (),
    **names: Named,
) -> Labels:
    """Read a label map, ours or anyone's, and give it Glioma's values.

    Parameters
    ----------
    labels : str, Path or SimpleITK.Image
        NIfTI, NRRD, Slicer's .seg.nrrd, MetaImage or DICOM SEG.
    scans : str, Path or dict, optional
        The scans that it was made on, as `segment` takes them. They tell the side, and bound growth.
    brain_mask : str, Path or SimpleITK.Image, optional
    checks : bool
        False skips the checks that are a judgement, such as whether the labels fit the scans.
    gtv, ctv : int or str, or several
        The values or segment names of target volumes that were drawn already, which `save_rtstruct` then keeps.
    **names : int or str, or several
        Values or segment names for `necrosis`, `oedema`, `enhancing`, `cavity`, `whole` and `core`; for `tumour`, the
        thing to grow; and those to `ignore`. They win over the file's own names.

    Returns
    -------
    Labels

    Examples
    --------
    >>> glioma.read_labels("brats_seg.nii.gz", "case/", necrosis=1, oedema=2, enhancing=4)
    """
    named = label_names(names)
    growing = bool(named.get(Role.GIVEN))
    inner, outer = label_names({"core": gtv, "whole": ctv}).values()
    if inner or outer:  # The CTV comes first, so that the GTV wins where segments overlap.
        named = {Role.CTV_MARGIN: outer, **named, Role.GIVEN: (*named.get(Role.GIVEN, ()), *inner)}
    read = label_files.read_labels(as_volume(labels), named, Role.GIVEN if growing else Role.WHOLE, growing)
    return with_scans(read, scans, brain_mask, checks)


def with_scans(labels: LabelMap, scans: ScansLike | None, brain_mask: Volume | None, checks: bool) -> Labels:
    if scans is None:
        return Labels(LabelledStudy({}, labels, checks=checks))
    files = scan_files(scans, brain_mask)
    read = files.read()
    return Labels(LabelledStudy(read.images, labels, (), read.brain_mask, checks, exam=files.exam), files)


def as_labels(
    labels: Labels | Volume, default: Role, scans: ScansLike | None, checks: bool, names: Mapping[str, Named]
) -> Labels:
    """For a job that needs only some of a map's segments. The others are left out, with a warning."""
    named = label_names(names)
    if not isinstance(labels, Labels):
        read = label_files.read_labels(as_volume(labels), named, default, allow_unnamed=True)
        return with_scans(read, scans, None, checks)
    if any(named.values()):
        raise GliomaError("These labels have been read already, and have their names. Name values when reading them.")
    if scans is not None:
        return with_scans(labels.labelled.labels, scans, None, checks and labels.labelled.checks)
    return labels if checks else replace(labels, labelled=replace(labels.labelled, checks=False))


def as_tumour(labels: Labels | Volume) -> Labels:
    found = labels if isinstance(labels, Labels) else read_labels(labels)
    label_files.check_is_tumour(found.labelled.labels, "The label map")
    return found
