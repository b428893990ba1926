"""Case folders: which file is which contrast."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import SimpleITK as sitk

from GliomaLib.core.contrasts import CONTRASTS, contrast_in_name, is_label_name
from GliomaLib.core.threads import ITK_FILES
from GliomaLib.errors import GliomaError
from GliomaLib.imaging.dicom import study_contrasts
from GliomaLib.imaging.volumes import IMAGE_SUFFIXES, read_volume


def _image_files(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise GliomaError(
            f"{folder} is not a folder. Give a case's folder, or single files with --t1, --t1c, --t2 and --flair."
        )
    return sorted(
        path for path in folder.iterdir() if path.name.lower().endswith(IMAGE_SUFFIXES) and path.name[0] != "."
    )


def find_scans(folder: Path | None, given: Mapping[str, Path] | None = None) -> dict[str, Path]:
    """The `given` paths, and the other contrasts from a folder: by their names, or by their tags if it holds DICOM."""
    scans = dict(given or {})
    if folder is not None:
        candidates = defaultdict(list)
        for path in _image_files(folder):
            if contrast := contrast_in_name(path.name.removeprefix(folder.name)) or contrast_in_name(path.name):
                candidates[contrast].append(path)
        with ITK_FILES:
            found = candidates or study_contrasts(folder)
        for contrast, paths in found.items():
            if contrast not in scans and len(paths) > 1:
                names = " and ".join(str(path.relative_to(folder)) for path in paths)
                raise GliomaError(
                    f"In {folder}, {names} all look like {contrast.upper()}. Choose one with --{contrast}."
                )
            scans.setdefault(contrast, paths[0])
        if not scans:
            raise GliomaError(
                f"{folder} holds no T1, T1C, T2 or FLAIR. Put t1, t1c, t2 or flair in the files' names,"
                " or give each with --t1, --t1c, --t2 and --flair. For a folder of cases, use glioma batch."
            )
    return {contrast: scans[contrast] for contrast in CONTRASTS if contrast in scans}


def read_scans(paths: Mapping[str, Path]) -> dict[str, sitk.Image]:
    return {name: read_volume(path, name.upper()) for name, path in paths.items()}


def find_label_file(folder: Path) -> Path:
    found = [path for path in _image_files(folder) if is_label_name(path.name)]
    if len(found) != 1:
        raise GliomaError(f"{folder} holds {len(found)} label maps. It needs exactly one file with 'seg' in its name.")
    return found[0]


def case_folders(root: Path) -> list[Path]:
    """The folders in `root`, by name, or `root` itself if the scans lie directly in it."""
    if any(contrast_in_name(path.name) for path in _image_files(root)):
        return [root]
    folders = sorted(path for path in root.iterdir() if path.is_dir() and path.name[0] != ".")
    if not folders:
        raise GliomaError(f"{root} holds no case folders. Put each case's scans in a folder of its own inside it.")
    return folders
