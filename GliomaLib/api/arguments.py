"""What the API accepts from a script, turned into what the workflows take."""

import operator
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

import SimpleITK as sitk

from GliomaLib.core.contrasts import CONTRASTS
from GliomaLib.core.history import Diagnosis, parse_diagnosis
from GliomaLib.core.labels import LabelNames
from GliomaLib.core.roles import ROLES_BY_SETTING
from GliomaLib.errors import GliomaError
from GliomaLib.imaging.cases import ScanFiles, open_scans

PathLike = str | os.PathLike[str]
Volume: TypeAlias = PathLike | sitk.Image
ScansLike: TypeAlias = PathLike | Mapping[str, Volume] | ScanFiles
Named = int | str | Iterable[int | str]


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Matrix products run inside Glioma's own threads, where a second pool would only compete with them."""
    from threadpoolctl import threadpool_limits  # Here, since importing it sets KMP_DUPLICATE_LIB_OK.

    with threadpool_limits(1, "blas"):
        yield


def as_path(path: PathLike) -> Path:
    return Path(path).expanduser()


def optional_path(path: PathLike | None) -> Path | None:
    return None if path is None else as_path(path)


def stated(operated: bool | None) -> bool | None:
    """A word such as "no" would count as true, and take necrosis out of the tumour."""
    if operated not in (True, False, None):
        raise GliomaError(f"operated is {operated!r}. Give True, False or None.", ("operated",))
    return None if operated is None else bool(operated)


def diagnosis_of(diagnosis: str | None) -> Diagnosis | None:
    try:
        return None if diagnosis is None else parse_diagnosis(str(diagnosis))
    except GliomaError as error:
        raise error.within(f"The diagnosis is {diagnosis!r}") from error


def as_volume(volume: Volume) -> Path | sitk.Image:
    if isinstance(volume, sitk.Image):
        return volume
    if hasattr(volume, "labels"):
        raise GliomaError(f"A {type(volume).__name__} holds many label maps. Give one of them: result.labels().")
    if not isinstance(volume, str | os.PathLike):
        raise GliomaError(
            f"A {type(volume).__name__} does not say where its voxels lie. Give a path or a SimpleITK image."
        )
    return as_path(volume)


def scan_files(scans: ScansLike, brain_mask: Volume | None = None) -> ScanFiles:
    if isinstance(scans, ScanFiles):
        return scans
    mask = None if brain_mask is None else as_volume(brain_mask)
    if isinstance(scans, str | os.PathLike):
        return open_scans(as_path(scans), brain_mask=mask)
    if not isinstance(scans, Mapping) or not {name.lower() for name in scans} <= set(CONTRASTS):
        raise GliomaError(f"Give the scans as a folder, or as a dict whose keys are among {', '.join(CONTRASTS)}.")
    return open_scans(None, {name.lower(): as_volume(scan) for name, scan in scans.items()}, brain_mask=mask)


def label_names(names: Mapping[str, Named]) -> LabelNames:
    if unknown := [name for name in names if name not in ROLES_BY_SETTING]:
        raise GliomaError(f"There is no setting '{unknown[0]}'. Labels are named as {', '.join(ROLES_BY_SETTING)}.")
    return {ROLES_BY_SETTING[name]: _labels(named) for name, named in names.items()}


def _labels(named: Named) -> tuple[int | str, ...]:
    several = named if isinstance(named, Iterable) and not isinstance(named, str) else [named]
    try:
        return tuple(label if isinstance(label, str) else operator.index(label) for label in several)
    except TypeError as error:
        raise GliomaError(f"{named!r} is no label. Give whole numbers or segment names.") from error
