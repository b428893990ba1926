"""The sections of a report."""

from collections.abc import Mapping, Sequence

import SimpleITK as sitk

from GliomaLib import __version__
from GliomaLib.core.labels import LabelMap
from GliomaLib.core.provenance import Caveat, Provenance
from GliomaLib.core.roles import Role
from GliomaLib.core.study import Study
from GliomaLib.growth.growing import on_one_grid
from GliomaLib.growth.patient import Patient
from GliomaLib.growth.rules.margin import STANDARD_MARGIN_MM
from GliomaLib.measures.measurement import Measurements
from GliomaLib.measures.overlap import precision
from GliomaLib.reporting.growth_pictures import margin_picture
from GliomaLib.reporting.page import alerts, figure, paragraph, section, table
from GliomaLib.reporting.segment_pictures import change_picture, key_slices
from GliomaLib.reporting.tables import CATEGORY_CAVEAT, Rows, lesion_rows, volume_rows

_LESIONS_SHOWN = 6


def warnings(caveats: Sequence[Caveat]) -> str:
    return section("Warnings", alerts(dict.fromkeys(map(str, caveats)))) if caveats else ""


def findings(labels: LabelMap, measurements: Measurements, study: Study | None) -> str:
    picture = figure(key_slices(labels, study, measurements.lesions or ()), "Key slices with the segments outlined")
    if not labels.values:
        return section("Segmentation", paragraph("No tumour found."), picture)
    lesions = lesion_rows(measurements)
    if measurements.lesions is None:
        note = "The segments do not mark enhancing tumour, so there are no RANO diameters."
    else:
        note = "A lesion is a connected piece of core, measurable if it enhances and both diameters reach 10 mm."
        note += (
            f" The {len(lesions) - _LESIONS_SHOWN} smallest are not listed." if len(lesions) > _LESIONS_SHOWN else ""
        )
    measured = section(
        "Measurements", table(volume_rows(measurements)), table(lesions[:_LESIONS_SHOWN]), paragraph(note)
    )
    return section("Segmentation", picture) + measured


def growth(patient: Patient, predicted: LabelMap, margin: LabelMap) -> str:
    in_margin, added = (labels.mask(Role.ADDED) for labels in on_one_grid(margin, predicted))
    inside, ml = precision(added, in_margin), margin.grid.voxel_ml
    return section(
        "Predicted growth",
        figure(margin_picture(patient, predicted, margin), "Predicted growth beside the margin"),
        paragraph(
            f"The prediction adds {added.sum() * ml:.1f} mL,"
            f" of which {inside:.0%} lies inside the {STANDARD_MARGIN_MM} mm"
            f" margin ({in_margin.sum() * ml:.1f} mL). It shows where, not when. The margin is a plain Euclidean"
            " comparison, not a target volume."
        ),
    )


def follow_up(rows: Rows, changes: LabelMap, region: str, backgrounds: tuple[sitk.Image, sitk.Image]) -> str:
    picture = figure(change_picture(changes, backgrounds), "Both studies, and what grew and shrank")
    measured = section("Measurements", table(rows), paragraph(CATEGORY_CAVEAT))
    return section(f"Change in the {region}", picture) + measured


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
