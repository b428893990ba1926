"""Reading volumes from files, with a plain reason for each one that cannot be used."""

import gzip
import math
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from GliomaLib.core.threads import ITK_FILES
from GliomaLib.errors import GliomaError
from GliomaLib.imaging.dicom import is_dicom, read_series, series_at
from GliomaLib.imaging.limits import check_size

IMAGE_SUFFIXES = (".nii.gz", ".nii", ".nrrd", ".nhdr", ".mha", ".mhd")

# ITK otherwise refuses a NIfTI whose axes are a rounding error away from perpendicular.
os.environ.setdefault("ITK_NIFTI_SFORM_PERMISSIVE", "1")
sitk.ProcessObject.SetGlobalWarningDisplay(False)


def read_volume(path: Path, name: str) -> sitk.Image:
    """One scalar 3D volume from a file, a DICOM series' folder, or any file of a DICOM series."""
    volumes = read_volumes(path, name)
    if len(volumes) == 3 and volumes[0].GetPixelID() == sitk.sitkUInt8:
        raise GliomaError(f"{name} ({path}) is a colour image. Give the original grey-level volume.")
    if len(volumes) > 1:
        raise GliomaError(
            f"{name} ({path}) holds {len(volumes)} volumes or colour channels. Give one grey-level volume;"
            " for contrasts in one file, state their order with --stack and --order."
        )
    return volumes[0]


def read_volumes(path: Path, name: str) -> list[sitk.Image]:
    """Every 3D volume in a file, whether it stacks them along a fourth axis or as components."""
    what = f"{name} ({path})"
    if not path.exists():
        raise GliomaError(f"{what} does not exist. Check the path.")
    try:
        with ITK_FILES:
            image = read_series(series_at(path, what), what) if is_dicom(path) else _read_file(path, what)
    except (RuntimeError, OSError, EOFError) as error:
        raise GliomaError(
            f"{what} cannot be read: it is truncated, damaged, or not NIfTI, NRRD, MetaImage or DICOM. Export it again."
        ) from error
    volumes = _split(image)
    for volume in volumes:
        for key in image.GetMetaDataKeys() if volume is not image else ():
            volume.SetMetaData(key, image.GetMetaData(key))
    return volumes


def _read_file(path: Path, what: str) -> sitk.Image:
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    size = reader.GetSize()
    check_size(size[:3], what, math.prod(size[3:]) * reader.GetNumberOfComponents())
    if reader.HasMetaDataKey("vox_offset") and path.name.lower().endswith((".nii", ".nii.gz")):
        bits = math.prod(size) * int(reader.GetMetaData("bitpix")) * max(int(reader.GetMetaData("dim[5]")), 1)
        _require_length(path, int(float(reader.GetMetaData("vox_offset"))) + bits // 8)
    image: sitk.Image = reader.Execute()
    return image


def _require_length(path: Path, length: int) -> None:
    """ITK fills the missing end of a truncated NIfTI with zeros and says nothing."""
    if path.suffix.lower() == ".gz":
        with path.open("rb") as stream:
            stream.seek(-4, os.SEEK_END)
            if int.from_bytes(stream.read(), "little") == length % 2**32:  # A whole gzip file ends with its length.
                return
        with gzip.open(path) as unpacked:
            found = unpacked.seek(length)
    else:
        found = path.stat().st_size
    if found < length:
        raise EOFError


def _split(image: sitk.Image) -> list[sitk.Image]:
    if image.GetDimension() > 3:
        layers = [image[(slice(None),) * (image.GetDimension() - 1) + (index,)] for index in range(image.GetSize()[-1])]
        return [volume for layer in layers for volume in _split(layer)]
    if "vector" in image.GetPixelIDTypeAsString():
        return [sitk.VectorIndexSelectionCast(image, index) for index in range(image.GetNumberOfComponentsPerPixel())]
    return [image]


def read_stack(path: Path, order: Sequence[str]) -> dict[str, sitk.Image]:
    """Contrasts from one 4D file."""
    volumes = read_volumes(path, "The stack")
    if len(volumes) != len(order) or len(set(order)) != len(order):
        raise GliomaError(f"The stack ({path}) holds {len(volumes)} volumes. Name each of them once in --order.")
    return dict(zip(order, volumes, strict=True))


def whole_numbers(image: sitk.Image, what: str) -> np.ndarray:
    """A label image's voxels as unsigned integers, however the file stored them."""
    array = sitk.GetArrayViewFromImage(image)
    if array.dtype != np.uint8:
        values = np.nan_to_num(array[array != 0])
        if len(values) and (np.abs(values - np.rint(values)).max() > 0.01 or values.min() < 0 or values.max() > 65535):
            raise GliomaError(f"{what} is not a label map: its values are not whole numbers from 0. Give a label map.")
        whole = np.zeros(array.shape, np.uint16 if values.max(initial=0) > 255 else np.uint8)
        whole[array != 0] = np.rint(values)
        return whole
    return array.copy()
