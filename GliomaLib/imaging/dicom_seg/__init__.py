"""DICOM SEG: segments as a DICOM object that refers to the series which was segmented."""

import hashlib
from collections.abc import Mapping

import SimpleITK as sitk

from GliomaLib.core.contrasts import reference_contrast
from GliomaLib.imaging.dicom import FRAME_OF_REFERENCE

# The private attribute, as (group, element, creator), that holds a result's provenance and warnings.
RECORD_TAG = (0x0063, 0x01, "Glioma")


def frame_digest(uid: str) -> str:
    """Stands for a Frame of Reference UID in a result. The UID itself would lead to the patient's study."""
    return hashlib.sha256(uid.strip(" \0").encode()).hexdigest()[:12]


def frame_of(scans: Mapping[str, sitk.Image]) -> str:
    """The `frame_digest` of the scan that results lie on, or "" if that did not come from DICOM."""
    image = scans[reference_contrast(scans)]
    return frame_digest(image.GetMetaData(FRAME_OF_REFERENCE)) if image.HasMetaDataKey(FRAME_OF_REFERENCE) else ""
