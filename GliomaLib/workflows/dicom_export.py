"""DICOM SEG that refers to the source series, through highdicom."""

from pathlib import Path

import numpy as np

from GliomaLib import __version__
from GliomaLib.core.grids import Grid
from GliomaLib.core.labels import LabelMap
from GliomaLib.core.roles import BRAIN, CATEGORY, Code
from GliomaLib.errors import GliomaError
from GliomaLib.imaging.dicom import Series, is_dicom, read_series, series_at
from GliomaLib.imaging.outputs import check_output, whole_file

# Required but allowed to be empty. De-identification often removes them, and highdicom copies them from the source.
_MAY_BE_EMPTY = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex"),
    *("AccessionNumber", "StudyID", "StudyDate", "StudyTime", "ReferringPhysicianName"),
)


def source_series(source: Path | None, out: Path) -> Series:
    """The series that was segmented, from its folder or one of its files."""
    if source is None or not is_dicom(source):
        raise GliomaError(
            f"Cannot write {out}: DICOM SEG refers to a DICOM series. Give one, or save as NIfTI or NRRD."
        )
    series = series_at(source, f"The source series ({source})")
    check_output(out, series.files)
    return series


def write_dicom_seg(labels: LabelMap, series: Series, out: Path, automatic: bool = True) -> None:
    """Empty segments are left out."""
    import highdicom
    import pydicom

    what = f"The source series ({series.files[0].parent})"
    on_series = labels.on(Grid.of(read_series(series, what)))
    masks = {role: mask for role in dict.fromkeys(labels.roles.values()) if (mask := on_series.mask(role)).any()}
    if not masks:
        raise GliomaError(
            f"{what} holds no voxel of any segment, and DICOM SEG cannot be empty. Save as NIfTI or NRRD."
        )

    def concept(code: Code) -> highdicom.sr.CodedConcept:
        return highdicom.sr.CodedConcept(code.value, code.scheme, code.meaning)

    algorithm = highdicom.AlgorithmIdentificationSequence(
        "Glioma", concept(Code("DCM", "123110", "Artificial Intelligence")), __version__
    )
    descriptions = [
        highdicom.seg.SegmentDescription(
            number,
            role.title,
            concept(CATEGORY),
            concept(role.code),
            "AUTOMATIC" if automatic else "SEMIAUTOMATIC",
            algorithm,
            anatomic_regions=[concept(BRAIN)],
        )
        for number, role in enumerate(masks, 1)
    ]
    slices = [pydicom.dcmread(file, stop_before_pixels=True) for file in series.files]
    for dataset in slices:
        for keyword in _MAY_BE_EMPTY:
            dataset.setdefault(keyword)
    try:
        segmentation = highdicom.seg.Segmentation(
            slices,
            np.stack(list(masks.values()), axis=-1),
            "BINARY",
            descriptions,
            series_instance_uid=highdicom.UID(),
            series_number=900,
            sop_instance_uid=highdicom.UID(),
            instance_number=1,
            manufacturer="Glioma",
            manufacturer_model_name="Glioma",
            software_versions=__version__,
            device_serial_number="0",
            series_description="Glioma segmentation (research use only)",
        )
    except (AttributeError, ValueError) as error:
        raise GliomaError(f"{what} lacks what DICOM SEG needs ({error}). Save as NIfTI or NRRD.") from error
    with whole_file(out) as draft:
        segmentation.save_as(draft)
