"""The sections of a report."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import SimpleITK as sitk

from GliomaLib import __version__
from GliomaLib.core.labels import LabelMap
from GliomaLib.core.provenance import Caveat, Origin, Provenance
from GliomaLib.core.roles import Role
from GliomaLib.core.study import Study
from GliomaLib.growth.evidence import against_margin
from GliomaLib.growth.growing import on_one_grid
from GliomaLib.growth.patient import Patient
from GliomaLib.growth.rules.margin import STANDARD_MARGIN_MM
from GliomaLib.measures.extent import nothing_found
from GliomaLib.measures.measurement import Measurements
from GliomaLib.measures.overlap import precision
from GliomaLib.reporting.growth_pictures import margin_picture
from GliomaLib.reporting.page import alerts, figure, footnote, lead, paragraph, section, table
from GliomaLib.reporting.segment_pictures import key_slices, montage
from GliomaLib.reporting.tables import lesion_rows, volume_rows

_PIECES_SHOWN = 6
_UNCHECKED = {
    Origin.AUTOMATIC: "Nobody has checked this automatic segmentation.",
    Origin.CORRECTED: "This segmentation was edited by hand, but nobody has marked it as checked.",
    Origin.UNVERIFIED: "Nobody has marked this automatic segmentation as checked.",
    Origin.EXTERNAL: "This segmentation was supplied by the user. Nothing records whether anyone checked it.",
}


def warnings(caveats: Sequence[Caveat]) -> str:
    return section("Warnings", alerts(dict.fromkeys(map(str, caveats)))) if caveats else ""


def findings(summary: str, measurements: Measurements, made: Provenance, caveats: Sequence[Caveat]) -> str:
    """What a tumour board asks first: where, how large, what to beware of, and whether anyone has checked."""
    if not (summary or any(measurements.volumes.values()) or measurements.regions):
        summary = nothing_found(measurements.core_only, made.theta)
    messages = dict.fromkeys(map(str, caveats))
    blocks = [lead(summary) if summary else "", _review(made), alerts(messages)]
    if any(measurements.volumes.values()) or measurements.regions:
        blocks += [_volumes(measurements), _lesions(measurements)]
    return section("Findings", *blocks)


def _review(made: Provenance) -> str:
    if made.checked:
        when = f" ({made.checked_on})" if made.checked_on else ""
        return paragraph(f"{made.checked_by or 'A person'} has checked this segmentation and accepted it{when}.")
    return alerts([_UNCHECKED[made.origin]])


def _volumes(measurements: Measurements) -> str:
    largest = replace(measurements, regions=measurements.regions[:_PIECES_SHOWN])
    return table(volume_rows(largest)) + _not_listed(len(measurements.regions), "regions")


def _lesions(measurements: Measurements) -> str:
    if measurements.lesions is None:
        return footnote("Some segments have no name, so there are no RANO diameters.")
    if not measurements.lesions:
        return ""
    if measurements.enhances:
        meaning = (
            "A lesion is a connected piece of core, measurable if it enhances, reaches 10 mm both ways, and is no rim."
        )
    else:
        meaning = "A lesion is a connected piece of the T2/FLAIR extent, measurable if both diameters reach 10 mm."
    rows = lesion_rows(measurements)
    return table(rows[:_PIECES_SHOWN]) + footnote(meaning) + _not_listed(len(rows), "lesions")


def _not_listed(count: int, kind: str) -> str:
    return footnote(f"Of {count} {kind}, the first {_PIECES_SHOWN} are listed.") if count > _PIECES_SHOWN else ""


def overview(labels: LabelMap, measurements: Measurements, study: Study | None) -> str:
    picture = key_slices(labels, study, measurements.lesions or ())
    return section("Key slices", figure(picture, "Key slices with the segments outlined"))


def all_slices(labels: LabelMap, measurements: Measurements, study: Study | None) -> str:
    if not labels.mask(*Role).any():
        return ""
    picture = montage(labels, study, measurements.regions)
    return section("All tumour slices", figure(picture, "Axial slices through the whole tumour"))


def growth(patient: Patient, predicted: LabelMap, margin: LabelMap, sized_as_margin: bool) -> str:
    """A model's region beside the plain margin. Its size is a setting, and must not read as a forecast."""
    picture = figure(margin_picture(patient, predicted, margin), "The model's region beside the plain margin")
    in_margin, added = (labels.mask(Role.ADDED) for labels in on_one_grid(margin, predicted))
    inside, ml = precision(added, in_margin), margin.grid.voxel_ml
    chosen = "was set equal to the margin's" if sized_as_margin else "was chosen by the user"
    return section(
        "Where the tumour may spread first",
        paragraph(
            "This is not a forecast of how much the tumour will grow, or when. A model ranks the tissue around the"
            f" tumour, and the picture shows the {added.sum() * ml:.1f} mL that rank first. That volume {chosen}."
        ),
        _best_guesses(predicted),
        picture,
        paragraph(
            f"Of this region, {inside:.0%} lies inside a plain {STANDARD_MARGIN_MM} mm margin"
            f" ({in_margin.sum() * ml:.1f} mL), which is there for comparison and is not a target volume."
        ),
        paragraph(against_margin(predicted.provenance) or "How this model compares with that margin is not known."),
    )


def _best_guesses(predicted: LabelMap) -> str:
    """From the description, which is all that a saved prediction keeps of where CDM stalled."""
    stalled = re.search(r"best guesses after ([\d,]+) voxels", predicted.provenance.description)
    if stalled is None:
        return ""
    likely, added = int(stalled[1].replace(",", "")), int(predicted.mask(Role.ADDED).sum())
    if likely >= added:
        return ""
    message = (
        f"{1 - likely / added:.0%} of this region is the model's best guesses: after the first"
        f" {likely * predicted.grid.voxel_ml:.1f} mL it finds no tissue that is likely to be invaded."
    )
    return alerts([message])


def ctv(labels: LabelMap, study: Study | None) -> str:
    ml = int(labels.mask(*Role).sum()) * labels.grid.voxel_ml
    return section(
        "Proposed clinical target volume",
        paragraph(f"{ml:.1f} mL with the tumour and cavity. It is a proposal, for a radiation oncologist to review."),
        figure(key_slices(labels, study), "The proposed target volume"),
    )


def provenance(results: Mapping[str, Provenance], scans: Mapping[str, sitk.Image], study: Study | None) -> str:
    preparation = study.notes if study else ()
    rows = [
        {"Item": title, "Detail": " ".join([f"{made}.", *(note for note in made.notes if note not in preparation)])}
        for title, made in results.items()
    ]
    for name, image in scans.items():
        size, spacing = " × ".join(map(str, image.GetSize())), " × ".join(f"{step:.3g}" for step in image.GetSpacing())
        rows.append({"Item": name.upper(), "Detail": f"{size} voxels of {spacing} mm"})
    if preparation:
        rows.append({"Item": "Preparation", "Detail": " ".join(preparation)})
    return section("How this was made", table([*rows, {"Item": "Report", "Detail": f"Glioma {__version__}"}]))
