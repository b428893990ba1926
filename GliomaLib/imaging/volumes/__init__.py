"""Reading and writing volumes, with a plain reason for each file that cannot be used."""

import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from GliomaLib.errors import GliomaError
from GliomaLib.imaging import dicom
from GliomaLib.imaging.limits import check_voxel_size
from GliomaLib.imaging.volumes import itk_formats, nifti

IMAGE_SUFFIXES = (*nifti.SUFFIXES, *itk_formats.SUFFIXES)
RECORD = nifti.RECORD  # The metadata key whose text every format keeps


def read_volume(path: Path, name: str) -> sitk.Image:
    """One scalar 3D volume from a file, a DICOM series' folder, or any file of a DICOM series."""
    volumes = read_volumes(path, name)
    if len(volumes) == 3 and volumes[0].GetPixelID() == sitk.sitkUInt8:
        raise GliomaError(f"{name} ({path}) is a colour image. Give the original grey-level volume.")
    if len(volumes) > 1:
        raise GliomaError(
            f"{name} ({path}) holds {len(volumes)} volumes or colour channels. Give one grey-level volume,"
            " or give several contrasts in one file as a stack, with their order.",
            ("stack", "order"),
        )
    return volumes[0]


def read_volumes(path: Path, name: str) -> list[sitk.Image]:
    """Every 3D volume in a file, whether it stacks them along a fourth axis or as components.

    Parameters
    ----------
    path : Path
        NIfTI, NRRD, MetaImage, a DICOM series' folder, or any file of a DICOM series.
    name : str
        What messages call the input, such as "FLAIR" or "The label map".
    """
    what, source = f"{name} ({path})", locate(path, name)
    with _reading(path, what):
        if isinstance(source, dicom.Series):
            volumes = [dicom.read_series(source, what)]
        elif path.name.lower().endswith(nifti.SUFFIXES):
            volumes = nifti.read_nifti(path, what)
        else:
            volumes = itk_formats.read_with_itk(path, what)
    check_voxel_size(volumes[0].GetSpacing(), what)
    return volumes


def locate(path: Path, name: str) -> Path | dicom.Series:
    """The DICOM series that a path stands for, or else the path, which exists. No voxel is read."""
    what = f"{name} ({path})"
    with _reading(path, what):
        return dicom.series_at(path, what) if dicom.is_dicom(path) else path


def files_of(source: Path | dicom.Series) -> list[Path]:
    """The files that hold a volume: each slice of a series, or a header and its detached voxels."""
    if isinstance(source, dicom.Series):
        return list(source.files)
    with _reading(source, str(source)):
        return list(dict.fromkeys([source, itk_formats.data_file(source)]))


@contextmanager
def _reading(path: Path, what: str) -> Iterator[None]:
    try:
        if not path.exists():
            raise GliomaError(f"{what} does not exist. Check the path.")
        yield
    except PermissionError as error:
        raise GliomaError(f"{what} cannot be read: permission is denied. Check its permissions.") from error
    except (RuntimeError, OSError, EOFError, ValueError, zlib.error) as error:
        raise GliomaError(
            f"{what} cannot be read: it is truncated, damaged, or not NIfTI, NRRD, MetaImage or DICOM. Export it again."
        ) from error


def read_stack(path: Path, order: Sequence[str]) -> dict[str, sitk.Image]:
    """Contrasts from one 4D file."""
    volumes = read_volumes(path, "The stack")
    if len(volumes) != len(order) or len(set(order)) != len(order):
        raise GliomaError(
            f"The stack ({path}) holds {len(volumes)} volumes. Name each of them once, in their order.", ("order",)
        )
    return dict(zip(order, volumes, strict=True))


def write_volume(image: sitk.Image, path: Path) -> None:
    """Write a scalar 3D image straight to `path`, replacing what is there.

    Parameters
    ----------
    image : SimpleITK.Image
        Every format keeps its metadata key `RECORD`. NIfTI also keeps 79 bytes of "ITK_FileNotes", and the others all
        keys. An image made by `Grid.of(scan).image` keeps the scan's NIfTI forms. A copy made by
        `SimpleITK.Image(image)` loses them, with all its metadata, when it is first changed.
    path : Path
        Ends in .nii, .nii.gz, .nrrd or .mha.

    Raises
    ------
    OSError
        If the file was not written in full.
    """
    if path.name.lower().endswith(nifti.SUFFIXES):
        nifti.write_nifti(image, path)
    else:
        itk_formats.write_with_itk(image, path)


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
