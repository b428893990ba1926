"""Case folders: which file is which contrast."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import SimpleITK as sitk

from GliomaLib.core.contrasts import CONTRASTS, contrast_in_name, is_label_name
from GliomaLib.core.threads import ITK_FILES, in_threads
from GliomaLib.errors import GliomaError
from GliomaLib.imaging.dicom import study_contrasts
from GliomaLib.imaging.volumes import IMAGE_SUFFIXES, read_stack, read_volume, volume_files

Source = Path | sitk.Image


@dataclass(frozen=True)
class Scans:
    images: dict[str, sitk.Image]  # By contrast
    brain_mask: sitk.Image | None = None


@dataclass(frozen=True)
class ScanFiles:
    """A study that has been found but not read."""

    sources: dict[str, Source]
    stack: Path | None
    order: tuple[str, ...]
    brain_mask: Source | None
    files: tuple[Path, ...]

    @property
    def contrasts(self) -> tuple[str, ...]:
        return tuple(name for name in CONTRASTS if name in self.sources or name in self.order)

    @property
    def paths(self) -> dict[str, Path]:
        found = {name: self.sources.get(name, self.stack) for name in self.contrasts}
        return {name: path for name, path in found.items() if isinstance(path, Path)}

    def read(self) -> Scans:
        images = (read_stack(self.stack, self.order) if self.stack else {}) | read_scans(self.sources)
        mask = read_volume(self.brain_mask, "The brain mask") if isinstance(self.brain_mask, Path) else self.brain_mask
        return Scans({name: images[name] for name in self.contrasts}, mask)


def open_scans(
    case: Path | None,
    given: Mapping[str, Source] | None = None,
    stack: Path | None = None,
    order: Sequence[str] = (),
    brain_mask: Source | None = None,
) -> ScanFiles:
    """Find a study's scans, without reading a voxel."""
    if order and not stack:
        raise GliomaError("An order of contrasts describes a 4D file. Give that file as the stack.", ("stack",))
    sources = find_scans(case, given)
    named = {name.upper(): path for name, path in sources.items()} | {"The stack": stack, "The brain mask": brain_mask}
    files = [file for name, path in named.items() if isinstance(path, Path) for file in volume_files(path, name)]
    return ScanFiles(dict(sources), stack, tuple(order), brain_mask, tuple(files))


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


def read_scans(paths: Mapping[str, Source]) -> dict[str, sitk.Image]:
    def read(name: str) -> sitk.Image:
        return read_volume(paths[name], name.upper()) if isinstance(paths[name], Path) else paths[name]

    return dict(zip(paths, in_threads(read, paths), strict=True))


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
