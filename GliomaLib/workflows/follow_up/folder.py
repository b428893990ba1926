"""One patient's output folder: the visits' label maps, and the work that need not be done twice."""

import re
from collections.abc import Iterator, Mapping, MutableMapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

from GliomaLib.core.labels import LabelNames
from GliomaLib.core.provenance import Provenance
from GliomaLib.core.study import Study
from GliomaLib.errors import GliomaError
from GliomaLib.imaging.cases import ScanFiles
from GliomaLib.imaging.label_files import read_tumour
from GliomaLib.imaging.outputs import LEDGER, Output, digest, whole_file
from GliomaLib.segmentation.field import TumourField
from GliomaLib.segmentation.relabeling import check_theta
from GliomaLib.workflows.follow_up.like_with_like import Basis
from GliomaLib.workflows.follow_up.visits import Visit, lattice_key
from GliomaLib.workflows.kept_maps import KeptMap, Maker, ScanDigests, Slot, files_of, maps_in, receipt_of, stem_of
from GliomaLib.workflows.segmenting import SegmentOptions

_DATED_MAP = r"\d{4}-\d\d-\d\d_seg"


@dataclass(frozen=True)
class Settings:
    """What holds for all visits. `options.operated` is about the first."""

    options: SegmentOptions = field(default_factory=SegmentOptions)
    theta: float | None = None
    names: LabelNames = field(default_factory=dict)  # For the label maps that the user gives
    confirmed: bool = False

    def __post_init__(self) -> None:
        check_theta(self.theta or 0)

    @cached_property
    def maker(self) -> Maker:
        return Maker.of(self.options, self.theta)

    def visit(self, label: str, files: ScanFiles, seg: Path | None) -> tuple[Visit, ScanDigests]:
        scans, labels = ScanDigests.of(files), read_tumour(seg, self.names) if seg else None
        visit = Visit(
            label,
            files.contrasts,
            files.read,
            key=digest(scans.current, lattice_key(labels.grid)) if labels else scans.current,
            scans_digest=scans.current,
            exam=files.exam,
            labels=labels,
            options=self.options,
            theta=self.theta,
            confirmed=self.confirmed,
            operated=labels.provenance.operated if labels else None,
        )
        return visit, scans


class KeptFiles(MutableMapping[str, bytes]):
    """A `Store`'s entries, as files."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder / LEDGER / "follow"

    def __getitem__(self, key: str) -> bytes:
        try:
            return (self.folder / f"{key}.bin").read_bytes()
        except OSError as error:
            raise KeyError(key) from error

    def __setitem__(self, key: str, packed: bytes) -> None:
        with whole_file(self.folder / f"{key}.bin") as draft:
            draft.write_bytes(packed)

    def __delitem__(self, key: str) -> None:
        (self.folder / f"{key}.bin").unlink(missing_ok=True)

    def __iter__(self) -> Iterator[str]:
        return iter([file.stem for file in self.folder.glob("*.bin")])

    def __len__(self) -> int:
        return len(list(iter(self)))


@dataclass
class Folder:
    """Where a patient's label maps are.

    Attributes
    ----------
    out : Output
        Its inputs are the scans and the user's own label maps.
    other_maps : mapping of Path to str
        From `dated_maps`. This patient's may lie there, from before the table had other patients or another code.
    files : dict of str to Path
        The map that each visit has here, by its label.
    """

    out: Output
    settings: Settings
    other_maps: Mapping[Path, str] = field(default_factory=dict)
    files: dict[str, Path] = field(default_factory=dict)

    def resumed(self, visits: Sequence[tuple[Visit, ScanDigests]]) -> list[Visit]:
        """With the maps that are here already, and a place for those that will be made."""
        given = {path.resolve() for path in self.out.inputs}
        names = {f"{visit.label}_seg" for visit, _ in visits if not visit.labels}
        receipts = {path: of for path, of in self.other_maps.items() if path.parent != self.out.path and path.is_file()}
        receipts |= {path: _scans_of(path) for path in maps_in(self.out.path) if stem_of(path) not in names}
        receipts = {path: of for path, of in receipts.items() if path.resolve() not in given}
        resumed = [
            visit
            if visit.labels
            else self._resumed(visit, scans, [p for p, of in receipts.items() if of and of in scans])
            for visit, scans in visits
        ]
        if any(visit.labels is None for visit in resumed):
            self._check_no_correction_is_left([path for path, scans in receipts.items() if not scans])
        return resumed

    def _resumed(self, visit: Visit, scans: ScanDigests, elsewhere: Sequence[Path]) -> Visit:
        slot, maker = Slot(self.out / f"{visit.label}_seg.nii.gz", scans, self.settings.names), self.settings.maker

        def fits(made: Provenance) -> bool:
            return visit.operated in (None, made.operated) or (made.operated is None and bool(visit.operated))

        kept = slot.usable(maker, fits, visit.options.diagnosis, elsewhere)
        visit = replace(visit, warnings=slot.warnings)
        if kept and (kept.by_person or kept.is_by_other_model(maker)):
            self.files[visit.label] = kept.path
            return replace(visit, labels=kept.labels.cropped(), belongs=not kept.by_person)

        self.files[visit.label] = slot.own.path
        visit = replace(visit, keep=partial(_keep, slot, maker, visit.theta))
        if kept is None:  # What a person may have checked is about to be replaced.
            return replace(visit, confirmed=visit.confirmed and not files_of(slot.own.path))
        made, receipt = kept.labels.provenance, kept.receipt
        assert receipt is not None
        if kept.path != slot.own.path:
            slot.write(kept.labels, maker, receipt.extent, receipt.uncertainty)
        basis = Basis(receipt.extent, made.contrasts, bool(made.operated))
        return replace(visit, labels=kept.labels.cropped(), basis=basis, belongs=True)

    def _check_no_correction_is_left(self, of_unknown_scans: Sequence[Path]) -> None:
        """A visit is about to get an automatic map, so a person's under a date that the table lacks may be its own."""
        for path in of_unknown_scans:
            if path.parent == self.out.path and re.fullmatch(_DATED_MAP, stem_of(path)) and _is_a_persons(path):
                raise GliomaError(
                    f"{path} may be a correction, and nothing says which scans it is of. Give it the date of its visit"
                    " in its name, or move it away."
                )

    def tidy(self) -> None:
        """Take away Glioma's own maps of visits that the table no longer has."""
        for path in maps_in(self.out.path):
            if re.fullmatch(rf"{_DATED_MAP}\.nii\.gz", path.name) and path not in self.files.values():
                with suppress(GliomaError):  # The table may name it as a visit's seg.
                    if not KeptMap.read(path).is_by_other_model(self.settings.maker):
                        (self.out / path.name).checked().remove_if_own()


def dated_maps(top: Path) -> dict[Path, str]:
    """The visits' maps in a trial's folder and in its patients', each with the digest of its scans if that is known."""
    paths = [path for folder in (top, *top.glob("*/")) for path in maps_in(folder)]
    return {path: _scans_of(path) for path in paths if re.fullmatch(_DATED_MAP, stem_of(path))}


def _scans_of(path: Path) -> str:
    receipt = receipt_of(path)
    if receipt is None:
        with suppress(GliomaError):
            receipt = read_tumour(path).provenance.receipt
    return receipt.scans if receipt else ""


def _is_a_persons(path: Path) -> bool:
    try:
        return KeptMap.read(path).by_person
    except GliomaError:  # Its editor has lost our names.
        return True


def _keep(slot: Slot, maker: Maker, theta: float | None, tumour: TumourField, study: Study, basis: Basis) -> None:
    slot.write(tumour.labels(theta), maker, basis.extent, tumour.uncertainty)
