"""Without a diagnosis: what holds under a glioblastoma's rules and an IDH-mutant tumour's alike, and else both."""

from collections.abc import Sequence
from dataclasses import replace

from GliomaLib.core.provenance import Caveat
from GliomaLib.measures.response.categories import Category, Confirmation, Verdict
from GliomaLib.measures.response.lines import Line
from GliomaLib.measures.response.visits import AssessedVisit
from GliomaLib.measures.response.wording import clause

DIAGNOSIS_NEEDED = Caveat(
    "diagnosis-needed",
    "What is the diagnosis? In a glioblastoma only the enhancement counts, and in an IDH-mutant tumour the T2/FLAIR"
    " extent too. Here that changes the category.",
)


def either_visit(shown: AssessedVisit, glioblastoma: AssessedVisit, idh_mutant: AssessedVisit) -> AssessedVisit:
    """`shown` is one of the other two."""
    own = glioblastoma.computed or glioblastoma.by_diameters, idh_mutant.computed or idh_mutant.by_diameters
    differs = _differ(*own) or _differ(glioblastoma.by_diameters, idh_mutant.by_diameters)
    return replace(
        shown,
        by_diameters=_either(shown.by_diameters, glioblastoma.by_diameters, idh_mutant.by_diameters),
        by_volume=_either(shown.by_volume, glioblastoma.by_volume, idh_mutant.by_volume),
        computed=shown.computed and _either(shown.computed, *own),
        by_diagnosis=own if differs else None,
        flair_product=None if shown.on_flair or not differs else idh_mutant.flair_product or idh_mutant.product,
    )


def either_line(shown: Line, glioblastoma: Sequence[Line], idh_mutant: Sequence[Line]) -> Line:
    both = [line for line in (*glioblastoma, *idh_mutant) if line.number == shown.number]

    def differ(*names: str) -> bool:
        return len(both) < 2 or any(getattr(both[0], name) != getattr(both[1], name) for name in names)

    if differ("best_response", "best_confirmed_response"):
        best = Category.DEPENDS if differ("best_response") else shown.best_response
        shown = replace(shown, best_response=best, best_confirmed_response=Category.DEPENDS)
    if differ("progression", "progression_date"):
        shown = replace(shown, progression=Category.DEPENDS.value, progression_date=None)
    return shown


def _differ(first: Verdict, second: Verdict) -> bool:
    return first.words != second.words


def _either(shown: Verdict, glioblastoma: Verdict, idh_mutant: Verdict) -> Verdict:
    if not _differ(glioblastoma, idh_mutant):
        # A confirmation holds only if it holds either way.
        unconfirmed = [each for each in (glioblastoma, idh_mutant) if each.confirmation is not Confirmation.CONFIRMED]
        return unconfirmed[0] if len(unconfirmed) == 1 else shown
    both = f"As a glioblastoma it is {glioblastoma.words}, and as an IDH-mutant tumour {idh_mutant.words}"
    return Verdict(Category.DEPENDS, f"{both}: {clause(idh_mutant.reason)}.")
