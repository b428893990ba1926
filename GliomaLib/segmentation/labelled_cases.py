"""Cases with true labels, for training and evaluation."""

from dataclasses import dataclass, replace
from pathlib import Path

from GliomaLib.core.contrasts import CONTRASTS, listed
from GliomaLib.core.labels import LabelMap, LabelNames
from GliomaLib.core.roles import PART_ROLES, Role
from GliomaLib.core.study import Study
from GliomaLib.errors import GliomaError
from GliomaLib.imaging.cases import case_folders, find_label_file, find_scans, read_scans
from GliomaLib.imaging.label_files import read_truth
from GliomaLib.imaging.tables import read_table
from GliomaLib.preparation.label_check import check_labels_fit
from GliomaLib.preparation.pipeline import prepare_study


@dataclass(frozen=True)
class LabelledCase:
    folder: Path
    names: LabelNames
    patient: str
    dataset: str = ""
    checks: bool = True
    operated: bool | None = None

    @property
    def name(self) -> str:
        return self.folder.name

    def load(self, all_contrasts: bool = False, only: tuple[str, ...] = CONTRASTS) -> tuple[Study, LabelMap]:
        """The prepared scans, and the labels on their own grid."""
        try:
            labels = read_truth(find_label_file(self.folder), self.names)
            paths = {name: path for name, path in find_scans(self.folder).items() if name in only}
            if missing := [name for name in only if name not in paths and (all_contrasts or not paths)]:
                raise GliomaError(f"{listed(missing)} is missing. Add it, or leave the case out.")
            scans = read_scans(paths)
            labels = labels.placed_on(scans.values())
            study = prepare_study(scans, checks=self.checks, labelled_on=labels.grid)
            if self.checks:
                check_labels_fit(labels, study, "The label map")
            return replace(study, operated=self.operated), labels
        except GliomaError as error:
            raise error.within(f"Case {self.name}") from error


def find_labelled_cases(
    root: Path,
    names: LabelNames | None = None,
    table: Path | None = None,
    checks: bool = True,
    operated: bool | None = None,
) -> list[LabelledCase]:
    """The case folders in `root`. A table may give each one's patient, dataset, label values and `operated`."""
    rows = {row.text("case"): row for row in read_table(table, ["case"])} if table else {}
    cases = []
    for folder in case_folders(root):
        find_label_file(folder)
        row = rows.get(folder.name)
        if table and row is None:
            raise GliomaError(f"The table {table} has no row for {folder.name}. Add one.")
        own: LabelNames = {role: row.labels(f"{role.key}_label") for role in (*PART_ROLES, Role.CAVITY)} if row else {}
        patient, dataset = (row.text("patient"), row.text("dataset")) if row else ("", "")
        stated = row.yes_or_no("operated", operated) if row else operated
        own = own if any(own.values()) else names or {}
        cases.append(LabelledCase(folder, own, patient or folder.name, dataset, checks, stated))
    return cases


def patient_numbers(cases: list[LabelledCase]) -> list[int]:
    """For each case, its patient's number from 0. Splits go by these, so that no patient is on both sides."""
    patients = list(dict.fromkeys(case.patient.casefold() for case in cases))
    return [patients.index(case.patient.casefold()) for case in cases]
