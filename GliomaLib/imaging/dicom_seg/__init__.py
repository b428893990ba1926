"""DICOM SEG: segments as a DICOM object that refers to the series which was segmented."""

import hashlib

# The private attribute, as (group, element, creator), that holds a result's provenance and warnings.
RECORD_TAG = (0x0063, 0x01, "Glioma")


def frame_digest(uid: str) -> str:
    """Stands for a Frame of Reference UID in a result. The UID itself would lead to the patient's study."""
    return hashlib.sha256(uid.strip(" \0").encode()).hexdigest()[:12]
