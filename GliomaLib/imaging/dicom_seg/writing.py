"""Writing a binary DICOM SEG, through highdicom."""

import re
from collections.abc import Sequence
from copy import deepcopy
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from GliomaLib import __version__
from GliomaLib.core.labels import LabelMap
from GliomaLib.core.roles import BRAIN, CATEGORY, Code, Role
from GliomaLib.errors import GliomaError, failed_check
from GliomaLib.imaging.dicom.finding import parsing
from GliomaLib.imaging.dicom_seg import RECORD_TAG
from GliomaLib.imaging.dicom_seg.source import SourceSeries, check_belongs, open_source

if TYPE_CHECKING:
    from highdicom.seg import Segmentation, SegmentDescription
    from pydicom import Dataset

__all__ = ["AlgorithmType", "SourceSeries", "open_source", "write_seg"]

AlgorithmType = Literal["AUTOMATIC", "SEMIAUTOMATIC", "MANUAL"]

# Required, but allowed to be empty
_PATIENT_AND_STUDY = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex"),
    *("AccessionNumber", "StudyID", "StudyDate", "StudyTime", "ReferringPhysicianName"),
)
_FROM_THE_IMAGES = (
    *("PositionReferenceIndicator", "LossyImageCompression"),
    *("LossyImageCompressionRatio", "LossyImageCompressionMethod"),
)
# Ages, dates, decimals and times (DICOM PS3.5, table 6.2-1)
_FORMS = {
    "AS": r"\d{3}[DWMY]",
    "DA": r"\d{8}",
    "DS": r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?",
    "TM": r"([01]\d|2[0-3])([0-5]\d(([0-5]\d|60)(\.\d{1,6})?)?)?",
}
_SERIES_NUMBER = 900  # Lists the SEG after the scanner's own series


def write_seg(
    labels: LabelMap,
    source: SourceSeries,
    path: Path,
    algorithm_type: AlgorithmType,
    algorithm: str | None = None,
    record: str = "",
    frame: str | None = None,
    checks: bool = True,
) -> None:
    """Write one segment for each role that has voxels, on the slices of the source series.

    Parameters
    ----------
    labels : LabelMap
        Every value must have a role.
    source : SourceSeries
        From `open_source`.
    path : Path
        Written directly, whatever is there.
    algorithm_type : {"AUTOMATIC", "SEMIAUTOMATIC", "MANUAL"}
        How the labels were made.
    algorithm : str, optional
        The name and version of what made them. Manual labels have none.
    record : str
        ASCII text that `read_seg` gives back.
    frame : str, optional
        The `frame_digest` of the scans that were segmented. Without it, geometry and modality are judged.
    checks : bool
        False overrules those judgements.
    """
    import highdicom

    roles = [role for role in dict.fromkeys(labels.roles.values()) if labels.mask(role).any()]
    if not roles:
        raise GliomaError(
            "The label map has no voxel of any segment, and DICOM SEG cannot be empty. Save as NIfTI or NRRD."
        )
    check_belongs(labels, source, frame, checks)
    on_series = labels.on(source.grid)
    masks = {role: mask for role in roles if (mask := on_series.mask(role)).any()}
    if (lost := [role for role in roles if role not in masks]) and (checks or not masks):
        message = f"{source.what} is too coarse: '{lost[0].title}' falls between its voxels. Give a finer series."
        raise failed_check(message) if masks else GliomaError(message)
    numbers = np.zeros(source.grid.shape, np.uint8)
    for number, mask in enumerate(masks.values(), 1):
        numbers[mask] = number
    stand_ins = _stand_ins(source)
    seg = highdicom.seg.Segmentation(
        stand_ins,
        numbers,
        "BINARY",
        [_description(number, role, algorithm_type, algorithm) for number, role in enumerate(masks, 1)],
        series_instance_uid=highdicom.UID(),
        series_number=_SERIES_NUMBER,
        sop_instance_uid=highdicom.UID(),
        instance_number=1,
        manufacturer="Glioma",
        manufacturer_model_name="Glioma",
        software_versions=__version__,
        device_serial_number="0",
        series_description="Tumour segmentation (research use only)",
        content_label="TUMOUR",
    )
    group, element, creator = RECORD_TAG
    seg.private_block(group, creator, create=True).add_new(element, "UT", record)
    with parsing():
        _refer_to_source(seg, source, stand_ins)
        _copy_identity(seg, source.planes[0].dataset)
        seg.save_as(path)


def _description(number: int, role: Role, algorithm_type: AlgorithmType, algorithm: str | None) -> "SegmentDescription":
    import highdicom

    def concept(code: Code) -> highdicom.sr.CodedConcept:
        return highdicom.sr.CodedConcept(code.value, code.scheme, code.meaning)

    description = highdicom.seg.SegmentDescription(
        number,
        role.title,
        concept(CATEGORY),
        concept(role.code),
        "MANUAL",
        anatomic_regions=[concept(BRAIN)],
        display_color=highdicom.color.CIELabColor.from_rgb(*role.colour),
    )
    # Set afterwards, since highdicom would demand the algorithm's family, which is unknown for others' labels.
    description.SegmentAlgorithmType = algorithm_type
    if algorithm_type != "MANUAL":
        description.SegmentAlgorithmName = re.sub(r"[^ -~]|\\", "_", algorithm or "Unknown")[:64]
    return description


def _stand_ins(source: SourceSeries) -> list["Dataset"]:
    """A faultless classic slice for each slice of the grid, since highdicom refuses much that real series hold."""
    from pydicom import Dataset, uid
    from pydicom.valuerep import format_number_as_ds

    def decimals(values: np.ndarray) -> list[str]:
        return [format_number_as_ds(round(float(value), 9)) for value in values]

    grid, header = source.grid, source.planes[0].dataset
    across, down, step = decimals(grid.spacing)
    shared: dict[Any, Any] = dict.fromkeys(_PATIENT_AND_STUDY) | {
        "SOPClassUID": uid.MRImageStorage,
        "Modality": "MR",
        "StudyInstanceUID": uid.generate_uid(),
        "SeriesInstanceUID": uid.generate_uid(),
        # Positions need a frame of reference. Where the source has lost its own, all SEGs of the series share this.
        "FrameOfReferenceUID": uid.generate_uid(entropy_srcs=[header.SeriesInstanceUID]),
        "Rows": grid.shape[1],
        "Columns": grid.shape[2],
        "ImageOrientationPatient": decimals(grid.direction[:, :2].T.ravel()),
        "PixelSpacing": [down, across],
        "SliceThickness": step,
        "SpacingBetweenSlices": step,
    }
    stand_ins = [Dataset() for _ in source.planes]
    for number, stand_in in enumerate(stand_ins):
        stand_in.update(shared)
        stand_in.SOPInstanceUID = uid.generate_uid()
        stand_in.ImagePositionPatient = decimals(grid.points(np.array([number, 0, 0])))
    return stand_ins


def _refer_to_source(seg: "Segmentation", source: SourceSeries, stand_ins: Sequence["Dataset"]) -> None:
    """Turn each reference to a stand-in into one to the real picture."""
    from pydicom import Dataset

    def refer(item: Dataset, header: Dataset) -> Dataset:
        item.ReferencedSOPClassUID, item.ReferencedSOPInstanceUID = header.SOPClassUID, header.SOPInstanceUID
        return item

    planes = {stand_in.SOPInstanceUID: plane for stand_in, plane in zip(stand_ins, source.planes, strict=True)}
    frames = seg.PerFrameFunctionalGroupsSequence
    items = [groups.DerivationImageSequence[0].SourceImageSequence[0] for groups in frames]
    # All are looked up before any is changed, because the segments of one slice share an item.
    for item, plane in [(item, planes[item.ReferencedSOPInstanceUID]) for item in items]:
        refer(item, plane.dataset)
        if "PerFrameFunctionalGroupsSequence" in plane.dataset:
            item.ReferencedFrameNumber = plane.index + 1
    headers = {plane.dataset.SOPInstanceUID: plane.dataset for plane in source.planes}.values()
    seg.SourceImageSequence = [refer(Dataset(), header) for header in headers]
    series = seg.ReferencedSeriesSequence[0]
    series.ReferencedInstanceSequence = [refer(Dataset(), header) for header in headers]
    series.SeriesInstanceUID = source.planes[0].dataset.SeriesInstanceUID


def _copy_identity(seg: "Segmentation", header: "Dataset") -> None:
    """The source's patient, study and frame of reference, without the impossible values of de-identification."""
    from pydicom.datadict import dictionary_has_tag, dictionary_VR

    header = deepcopy(header)  # highdicom shares the elements that it copies.
    seg.copy_patient_and_study_information(header)
    for keyword in ("FrameOfReferenceUID", *_FROM_THE_IMAGES):
        if header.get(keyword):
            seg.add(header[keyword])
    for element in seg.iterall():  # This also decodes nested text, while it still has the source's character set.
        # By the dictionary, since pydicom gives a number that it cannot parse another value representation.
        if element.VM == 1 and dictionary_has_tag(element.tag) and (vr := dictionary_VR(element.tag)) in _FORMS:
            element.VR, element.value = vr, _mended(vr, str(element.value))
    # UTF-8 holds a name from any character set, and more readers know it than know ISO 2022's escapes.
    seg.SpecificCharacterSet = "ISO_IR 192"
    sex = str(seg.PatientSex).upper()
    seg.PatientSex = {"M": "M", "MALE": "M", "F": "F", "FEMALE": "F", "O": "O", "OTHER": "O"}.get(sex, "")


def _mended(vr: str, text: str) -> str | None:
    """A date or time without the separators of older standards; None for a value that DICOM does not allow."""
    if vr == "TM":
        text = text.replace(":", "")
    if vr == "DA":
        text = re.sub(r"[.-]", "", text)
        try:
            date.fromisoformat(text)
        except ValueError:
            return None
    return text if re.fullmatch(_FORMS[vr], text) else None
