"""DICOM series: finding them in a folder, telling their contrast from their tags, and reading them."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from GliomaLib.core.contrasts import contrast_in_name, says_contrast_agent
from GliomaLib.errors import GliomaError
from GliomaLib.imaging.limits import check_size

MODALITY = "0008|0060"
_TAGS = {
    "modality": MODALITY,
    "image type": "0008|0008",
    "description": "0008|103e",
    "patient": "0010|0020",
    "agent": "0018|0010",
    "sequence": "0018|0020",
    "repetition": "0018|0080",
    "echo": "0018|0081",
    "inversion": "0018|0082",
    "study": "0020|000d",
}
_MIN_SLICES = 10  # Fewer is a localizer.


@dataclass(frozen=True)
class Series:
    files: tuple[Path, ...]  # In slice order
    size: tuple[int, ...]
    tags: dict[str, str]

    def contrast(self) -> str | None:
        """By the description and the timing; None for anything but an anatomical MR series."""
        tags = self.tags
        derived = {"ADC", "DIFFUSION", "PERFUSION", "LOCALIZER", "MIP", "SUB"} & set(tags["image type"].split("\\"))
        if tags["modality"] != "MR" or self.size[2] < _MIN_SLICES or derived or "EP" in tags["sequence"].split("\\"):
            return None
        named, timed = contrast_in_name(tags["description"]), self._weighting()
        found = "flair" if (named, timed) == ("t2", "flair") else named or timed
        agent = tags["agent"].lower() not in ("", "none", "no") or says_contrast_agent(tags["description"])
        return "t1c" if found == "t1" and agent and "pre" not in tags["description"].lower() else found

    def _weighting(self) -> str | None:
        repetition, echo, inversion = (_milliseconds(self.tags[name]) for name in ("repetition", "echo", "inversion"))
        if echo >= 60 and repetition >= 1500:
            return "flair" if inversion >= 1500 else "t2" if inversion == 0 else None
        spin_echo = "SE" in self.tags["sequence"]
        if 0 < echo <= (30 if spin_echo else 10) and (0 < repetition <= 900 or 300 <= inversion <= 1300):
            return "t1"
        return None


def _milliseconds(text: str) -> float:
    return float(text) if text.replace(".", "", 1).isdigit() else 0.0


def find_series(folder: Path, recursive: bool = True) -> list[Series]:
    found = []
    for directory in sorted(root for root, _, files in os.walk(folder) if files) if recursive else [str(folder)]:
        for uid in sitk.ImageSeriesReader.GetGDCMSeriesIDs(directory):
            files = sitk.ImageSeriesReader.GetGDCMSeriesFileNames(directory, uid)
            try:
                header = _header(files[0])
            except RuntimeError:  # Reports and other objects without an image
                continue
            tags = {
                name: header.GetMetaData(key).strip() if header.HasMetaDataKey(key) else ""
                for name, key in _TAGS.items()
            }
            width, height, frames = header.GetSize()[:3]
            found.append(Series(tuple(map(Path, files)), (width, height, frames * len(files)), tags))
    return found


def _header(file: str | Path) -> sitk.ImageFileReader:
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(file))
    reader.ReadImageInformation()
    return reader


def is_dicom(path: Path) -> bool:
    return path.is_dir() or bool(sitk.ImageFileReader.GetImageIOFromFileName(str(path)) == "GDCMImageIO")


def series_at(path: Path, what: str) -> Series:
    """The only series in a folder, or the series that a file belongs to."""
    if path.is_dir():
        found = find_series(path)
    else:
        found = [
            series for series in find_series(path.parent, False) if path.name in {file.name for file in series.files}
        ]
    if len(found) != 1:
        raise GliomaError(
            f"{what} holds {len(found)} DICOM series. Give the folder of one series, or one of its files."
        )
    return found[0]


def study_contrasts(folder: Path) -> dict[str, list[Path]]:
    """For each contrast, a file of each series in a DICOM study folder that shows it."""
    known = [(contrast, series) for series in find_series(folder) if (contrast := series.contrast())]
    if len({(series.tags["patient"], series.tags["study"]) for _, series in known}) > 1:
        raise GliomaError(f"{folder} holds more than one patient or study. Give the folder of a single study.")
    return {contrast: [series.files[0] for shown, series in known if shown == contrast] for contrast, _ in known}


def read_series(series: Series, what: str) -> sitk.Image:
    if series.tags["modality"] == "SEG":
        raise GliomaError(
            f"{what} is a DICOM SEG, which Glioma writes but does not read. Give a NIfTI or NRRD label map."
        )
    check_size(series.size, what)
    if len(series.files) == 1:
        return sitk.ReadImage(str(series.files[0]))
    headers = [_header(file) for file in series.files]
    steps = np.diff([header.GetOrigin() for header in headers], axis=0)
    usual = np.median(steps, axis=0)
    if np.linalg.norm(steps - usual, axis=1).max() >= 0.1 * np.linalg.norm(usual):
        raise GliomaError(f"{what} has missing, repeated or unevenly spaced slices. Export the whole series again.")
    if headers[0].GetNumberOfComponents() > 1:
        raise GliomaError(f"{what} is a colour image. Give the original grey-level series.")
    # As floats, because each slice may have its own rescale slope.
    image = sitk.ReadImage([str(file) for file in series.files], sitk.sitkFloat32)
    image.SetMetaData(MODALITY, series.tags["modality"])
    return image
