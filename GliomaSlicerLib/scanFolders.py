"""Which study a scan's file is of, by its folder and its name."""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from GliomaLib.core.contrasts import before_contrast, contrast_in_name
from GliomaLib.errors import GliomaError
from GliomaLib.imaging.cases import image_files
from GliomaLib.imaging.dates import parse_date

_TECHNIQUE = re.compile(r"(?<![^\W_])(ax(ial)?|tra|sag(ittal)?|cor(onal)?|[23]d|[tf]?se|pre|post)(?![^\W_])", re.I)


@dataclass(frozen=True)
class Place:
    """Where one study's files lie."""

    folder: Path
    prefix: str = ""  # Of their names, if the folder holds other studies too

    @classmethod
    def of(cls, file: Path) -> "Place":
        folder = file.parent
        if folder.name == "anat" or (contrast_in_name(folder.name) and len(_scansIn(folder)) <= 1):
            return cls(folder.parent)
        return cls(folder, max(filter(file.name.startswith, _studyPrefixes(folder)), key=len, default=""))

    @property
    def date(self) -> str:
        """Year-month-day, if the folder's name is a date."""
        with suppress(GliomaError):
            if not re.fullmatch(r"\d{1,7}", name := self.folder.name.removeprefix("ses-")):  # A patient's number
                return parse_date(name.replace("_", "-")).isoformat()
        return ""

    @property
    def patientFolder(self) -> Path | None:
        """Known only if the study's own folder is named as a visit."""
        return self.folder.parent if not self.prefix and (self.date or self.folder.name.startswith("ses-")) else None

    @property
    def title(self) -> str:
        if self.patientFolder:
            return self.patientFolder.name + ("" if self.date else f" {self.folder.name}")
        return self.prefix or self.folder.name


def holdsScans(folder: Path) -> bool:
    return bool(_scansIn(folder))


def _scansIn(folder: Path) -> dict[str, str]:
    """Each scan's contrast, by its file's name."""
    with suppress(OSError):
        return {file.name: contrast for file in image_files(folder) if (contrast := contrast_in_name(file.name))}
    return {}


def _studyPrefixes(folder: Path) -> list[str]:
    """Nothing, unless the folder has one contrast under the codes of several patients or visits."""
    contrasts = defaultdict(set)
    for name, contrast in _scansIn(folder).items():
        contrasts[before_contrast(name)].add(contrast)
    # A number before a single scan is that of its series, and "sag" or "3D" is no code either.
    codes = {
        prefix: found
        for prefix, found in contrasts.items()
        if re.search(r"[^\W_]" if len(found) > 1 else r"[^\W\d_]", _TECHNIQUE.sub("", prefix))
        and not re.match(r"m?w?c\d", prefix)  # SPM's maps
    }
    repeats = sum(map(len, codes.values())) > len(set().union(*codes.values()))
    return list(codes) if repeats else []
