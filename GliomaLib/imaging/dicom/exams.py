"""When a DICOM study was made, and of whom. No output has more of it than the date."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

from GliomaLib.imaging.dicom.finding import parsing, read_header

if TYPE_CHECKING:
    from pydicom import Dataset

KEYWORDS = ("StudyDate", "StudyTime", "PatientID", "PatientName", "PatientBirthDate")
_DATE_TAGS = ("StudyDate", "SeriesDate", "AcquisitionDate", "AcquisitionDateTime", "ContentDate")
_FIRST_YEAR = 1901  # De-identification writes 1900-01-01 or 0001-01-01 for "unknown".


@dataclass(frozen=True, repr=False)
class Exam:
    """Any of it may be missing, and all of it is for scans that are not DICOM."""

    day: date | None = None
    time: str = ""  # HHMMSS
    patient_id: str = ""
    patient_name: str = ""
    birth: date | None = None

    @classmethod
    def of(cls, header: "Dataset | Mapping[str, str]") -> "Exam":
        """From a file's tags, or from their values by keyword."""
        with parsing():
            day = next(filter(None, (_date(header.get(tag)) for tag in _DATE_TAGS)), None)
            time = re.sub(r"\..*|\D", "", str(header.get("StudyTime") or ""))
            name = " ".join(re.findall(r"\w+", str(header.get("PatientName") or "").casefold())[:2])
            patient_id = str(header.get("PatientID") or "").strip().casefold()
            return cls(day, time and time.ljust(6, "0"), patient_id, name, _date(header.get("PatientBirthDate")))

    @classmethod
    def of_file(cls, file: Path) -> "Exam":
        """Of a file that may have gone since it was loaded."""
        with suppress(OSError):
            with parsing():
                header = read_header(file)
            if header is not None:
                return cls.of(header)
        return cls()

    def patient_difference(self, other: "Exam") -> str:
        """What shows the two to be of different patients, such as "patient IDs"; or nothing."""
        if self.patient_id and other.patient_id and self.patient_id != other.patient_id:
            return "patient IDs"
        if self.birth and other.birth and self.birth != other.birth:
            return "birth dates"
        same_id = bool(self.patient_id and other.patient_id)  # A name may change, or be spelled anew.
        if not same_id and self.patient_name and other.patient_name and self.patient_name != other.patient_name:
            return "patient names"
        return ""

    def is_after(self, other: "Exam") -> bool:
        """False where the tags do not tell."""
        if not (self.day and other.day):
            return False
        if self.day == other.day:
            return bool(self.time and other.time) and self.time > other.time
        return self.day > other.day


def _date(value: object) -> date | None:
    with suppress(ValueError):
        day = date.fromisoformat(re.sub(r"\D", "", str(value))[:8])
        return day if day.year >= _FIRST_YEAR else None
    return None
