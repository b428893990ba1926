"""Results as rows of text and numbers, the same in a panel, a report and a terminal."""

from GliomaLib.core.roles import Role
from GliomaLib.measures.measurement import Measurements
from GliomaLib.measures.rano import Change, SizeChange

Rows = list[dict[str, object]]

VOLUME_TITLES = {
    "whole": Role.WHOLE.title,
    "core": "Core",
    **{role.key: role.title for role in (Role.ENHANCING, Role.NECROSIS, Role.OEDEMA, Role.CAVITY)},
}
UNCONFIRMED = "withheld until both segmentations are confirmed"
CATEGORY_CAVEAT = (
    "The earlier study is the reference. A size category is not a clinical response, which also depends on new"
    " lesions, steroids and clinical status."
)


def volume_rows(measurements: Measurements) -> Rows:
    known = [(VOLUME_TITLES[name], ml, "") for name, ml in measurements.volumes.items() if ml is not None]
    regions = [
        (f"Tumour region {number}", region.ml, region.side or "")
        for number, region in enumerate(measurements.regions, 1)
    ]
    if len(regions) == 1 and known[:1] and known[0][0] == Role.WHOLE.title:
        known[0], regions = (*known[0][:2], regions[0][2]), []
    return [{"Part": part, "Volume (mL)": round(ml, 2), "Side": side} for part, ml, side in known + regions]


def lesion_rows(measurements: Measurements) -> Rows:
    return [
        {
            "Part": f"Lesion {number}" + (" (corrected)" if lesion.corrected else ""),
            "Volume (mL)": round(lesion.core_ml, 2),
            "Side": lesion.side or "",
            "Longest (mm)": round(lesion.longest.mm, 1),
            "Perpendicular (mm)": round(lesion.perpendicular.mm, 1),
            "Measurable": "yes" if lesion.measurable else "no" if lesion.enhancing_ml else "no: not enhancing",
        }
        for number, lesion in enumerate(measurements.lesions or (), 1)
    ]


def change_rows(size: SizeChange, confirmed: bool) -> Rows:
    categories = size.categories() if confirmed else dict.fromkeys(size.categories(), UNCONFIRMED)

    def row(title: str, change: Change | None, category: str = "") -> dict[str, object]:
        percent = "" if change is None or change.percent is None else f"{change.percent:+.1f}%"
        earlier, later = (round(change.earlier, 2), round(change.later, 2)) if change else ("", "")
        return {"Measure": title, "Earlier": earlier, "Later": later, "Change": percent, "RANO size category": category}

    rows = [
        row(f"{VOLUME_TITLES[name]} (mL)", change, categories["volume"] * (name == "enhancing"))
        for name, change in size.volumes.items()
    ]
    rows.append(row("Sum of diameter products (mm²)", size.product, categories["product"]))
    if size.new_lesions:
        rows.append(row("New enhancing lesions", Change(0, size.new_lesions), "not in the categories: review them"))
    return rows
