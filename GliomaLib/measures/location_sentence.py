"""A tumour's location in one sentence, as a radiology report would open."""

from collections.abc import Sequence

from GliomaLib.anatomy.structures.labels import LOBES, Structure
from GliomaLib.measures.extent import FLAIR_ABNORMALITY_TITLE, nothing_found
from GliomaLib.measures.location import Location, Share
from GliomaLib.measures.measurement import Measurements

SIGNIFICANT_SHIFT_MM = 3.0  # A healthy septum may lie 2 mm off the midline.
_NAMED_SHARE = 0.1
# A smaller share of a deep structure is named if it is most of a thalamus in size. Less is often just pushed aside.
_NAMED_DEEP_ML = 8.0
_MOST_STRUCTURES, _MOST_FURTHER_PLACES = 4, 3
_BOTH = {
    **{lobe: f"both {lobe.title}s" for lobe in LOBES},
    Structure.INSULA: "both insulae",
    Structure.BASAL_GANGLIA: "the basal ganglia of both sides",
    Structure.THALAMUS: "both thalami",
    Structure.CEREBELLUM: "both sides of the cerebellum",
    Structure.LATERAL_VENTRICLE: "both lateral ventricles",
}


def location_sentence(
    measurements: Measurements, cavity: Location | None, shift_mm: float | None, theta: float | None = None
) -> str:
    """The largest lesion, the change around it, other lesions, the cavity and the midline shift.

    Parameters
    ----------
    measurements : Measurements
        Whose lesions and regions have their locations.
    cavity : Location or None
    shift_mm : float or None
        Towards the patient's left. None if the scans do not show it.
    theta : float, optional
        At which the labels were made.
    """
    pieces = _largest_first([(each.location, each.ml) for each in measurements.lesions or measurements.regions])
    if pieces:
        clauses = [f"{_kind(measurements)} {_described(*pieces[0])}", _further(pieces[1:])]
        if measurements.enhances and measurements.lesions and not measurements.core_only:
            regions = _largest_first([(each.location, each.ml) for each in measurements.regions])
            clauses.append(_surroundings(regions, pieces))
    elif measurements.lesions or measurements.regions:
        clauses = ["What is marked as tumour lies outside the brain"]
    elif measurements.lesions is None:
        clauses = ["No lesion in the named segments"]
    elif measurements.volumes["whole"] or measurements.volumes["core"]:
        clauses = ["Only specks of tumour"]
    else:
        clauses = [nothing_found(measurements.core_only, theta).removesuffix(".")]
    if cavity is not None:
        clauses.append(f"resection cavity in {_listed(_named(cavity, 0)[:2])}")
    return "; ".join(filter(None, [*clauses, _shift(shift_mm)])) + "."


def _kind(measurements: Measurements) -> str:
    if not measurements.flair_after_resection:
        return {True: "Enhancing tumour", False: "Non-enhancing tumour", None: "Tumour"}[measurements.enhances]
    largest = max(measurements.lesions or (), key=lambda lesion: lesion.ml, default=None)
    return FLAIR_ABNORMALITY_TITLE + (" around the cavity" if largest and largest.beside_cavity else "")


def _largest_first(pieces: list[tuple[Location | None, float]]) -> list[tuple[Location, float]]:
    return sorted(((location, ml) for location, ml in pieces if location), key=lambda piece: -piece[1])


def _described(location: Location, ml: float) -> str:
    named = _named(location, ml)
    centre = [each for each in named if each.structure is named[0].structure]
    others = [each for each in named if each not in centre]
    text = f"in {_listed(centre)}"
    if others:
        text += f", extending into {_listed(others, None if location.crosses_midline else centre[0].side)},"
    if location.crosses_midline or location.bulges:
        verb = "crosses" if location.crosses_midline else "bulges across"
        contact = "and touches" if location.touches_ventricle else "but does not touch"
        return f"{text} that {verb} the midline {contact} a ventricle"
    if location.touches_ventricle:
        return f"{text} that touches a ventricle but does not cross the midline"
    return f"{text} that neither crosses the midline nor touches a ventricle"


def _further(pieces: Sequence[tuple[Location, float]]) -> str:
    if not pieces:
        return ""
    places = list({location.shares[0].title: location.shares[0] for location, _ in pieces}.values())
    count = "a smaller lesion" if len(pieces) == 1 else f"{len(pieces)} smaller lesions"
    chiefly = "chiefly " if len(places) > _MOST_FURTHER_PLACES else ""
    return f"{count} {chiefly}in {_listed(places[:_MOST_FURTHER_PLACES])}"


def _surroundings(regions: Sequence[tuple[Location, float]], lesions: Sequence[tuple[Location, float]]) -> str:
    """What the whole tumour reaches and its core does not. It may be the larger part by far."""
    said = {each.title for each in _named(*lesions[0])} | {location.shares[0].title for location, _ in lesions}
    large = [piece for piece in regions if piece[1] >= _NAMED_SHARE * regions[0][1]]
    reached = {each.title: each for piece in large for each in _named(*piece) if each.title not in said}
    verbs = ["crosses the midline"] if regions[0][0].crosses_midline and not lesions[0][0].crosses_midline else []
    if reached:
        verbs.append(f"involves {_listed(list(reached.values())[:_MOST_STRUCTURES])}")
    return f"T2/FLAIR change also {' and '.join(verbs)}" if verbs else ""


def _shift(mm: float | None) -> str:
    if mm is None:
        return ""
    if abs(mm) < SIGNIFICANT_SHIFT_MM:
        return "no significant midline shift"
    return f"{abs(mm):.0f} mm midline shift to the {'left' if mm > 0 else 'right'}"


def _named(location: Location, ml: float) -> list[Share]:
    """The shares that are worth a mention, of a piece of this volume."""

    def matters(each: Share) -> bool:
        if each.structure is Structure.CORPUS_CALLOSUM and location.crosses_midline:
            return True
        return each.share >= _NAMED_SHARE or (each.structure not in LOBES and each.share * ml >= _NAMED_DEEP_ML)

    return [location.shares[0], *filter(matters, location.shares[1:])][:_MOST_STRUCTURES]


def _listed(shares: Sequence[Share], side: str | None = None) -> str:
    """Such as "the left frontal and temporal lobes and insula". `side` has been said, and is not said again."""
    structures = [each.structure for each in shares]
    paired = [each for each in dict.fromkeys(structures) if structures.count(each) > 1]
    names = [_BOTH[structure] for structure in paired]
    for own in dict.fromkeys(each.side for each in shares if each.structure not in paired):
        there = [each.structure for each in shares if each.side == own and each.structure not in paired]
        lobes = [each.title.removesuffix(" lobe") for each in there if each in LOBES]
        parts = [each.title for each in there if each not in LOBES]
        if lobes:
            parts.insert(
                [each in LOBES for each in there].index(True),
                _joined(lobes) + (" lobes" if len(lobes) > 1 else " lobe"),
            )
        names += [f"the {parts[0]}" if own in (None, side) else f"the {own} {parts[0]}", *parts[1:]]
    return _joined(names)


def _joined(names: Sequence[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]
