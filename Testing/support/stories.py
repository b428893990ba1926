"""A short way to write a patient's history, with tumours as sizes or as label maps."""

import datetime
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np

from GliomaLib.core.history import Diagnosis, Event, EventKind, History
from GliomaLib.core.labels import LabelMap
from GliomaLib.core.roles import Role
from GliomaLib.measures.diameters import Line
from GliomaLib.measures.lesions import Lesion
from GliomaLib.measures.response.burden import Burden, burden_of
from GliomaLib.measures.response.course import assess
from GliomaLib.measures.response.visits import AssessedVisit
from support.shapes import centred_grid, coordinates

START = datetime.date(2024, 1, 1)
GRID = centred_grid(90)
_COORDINATES = coordinates(GRID)
_CUBE = np.stack(np.meshgrid(*[np.linspace(-0.5, 0.5, 3)] * 3), axis=-1).reshape(-1, 3)


def week(number):
    return START + datetime.timedelta(round(7 * number))


def surgery(at_week):
    return Event.on(week(at_week), EventKind.SURGERY)


def radiotherapy(ends_at_week):
    return Event(EventKind.RADIOTHERAPY, week(ends_at_week - 6), week(ends_at_week))


def drug(name, from_week):
    return Event(EventKind.DRUG, week(from_week), None, name)


def event(kind, at_week):
    return Event.on(week(at_week), EventKind(kind))


def _lesions(sizes, on_flair):
    """Each place in the list is a place in the brain. A size is a ball's diameter, two or three diameters, or 0."""
    lesions = []
    for place, size in enumerate(sizes):
        long, short, *high = size if isinstance(size, tuple) else (size, size)
        if long:
            ml, x = np.pi / 6 * long * short * (high[0] if high else short) / 1000, 100.0 * place
            lines = Line((x - long / 2, 0, 0), (x + long / 2, 0, 0)), Line((x, -short / 2, 0), (x, short / 2, 0))
            lesions.append(
                Lesion(ml, ml, ml, 0.0 if on_flair else ml, None, *lines, np.add(_CUBE, (x, 0, 0)), on_flair)
            )
    return lesions


def _burden(enhancing, extents, cavity_ml, enhances):
    enhancing_ml, whole_ml = (sum(lesion.ml for lesion in lesions) for lesions in (enhancing, extents))
    volumes = {"whole": whole_ml, "core": enhancing_ml, "enhancing": enhancing_ml, "necrosis": 0.0}
    return Burden(volumes | {"oedema": whole_ml - enhancing_ml, "cavity": cavity_ml}, enhances, enhancing, extents)


def enhancing(*sizes, cavity_ml=None, flair=None):
    """Enhancing lesions of these diameters in mm."""
    return _burden(_lesions(sizes, False), _lesions(flair or sizes, True), cavity_ml, any(sizes))


def non_enhancing(*sizes, cavity_ml=None, focus=0):
    """T2/FLAIR lesions of these diameters, the first perhaps with an enhancing `focus`."""
    return _burden(_lesions([focus], False), _lesions(sizes, True), cavity_ml, bool(focus))


def ball(diameter, x=0, y=0, z=0):
    return ((_COORDINATES - (x, y, z)) ** 2).sum(axis=-1) <= (diameter / 2) ** 2


def label_map(**masks):
    return LabelMap.from_masks(GRID, {Role[name.upper()]: mask for name, mask in masks.items()})


def drawn(**masks):
    """A label map, measured when its story is first told. Each mask is a function that draws it."""
    return cache(lambda: burden_of(label_map(**{name: draw() for name, draw in masks.items()})))


@dataclass
class Scan:
    """A visit, and the category that it must get."""

    week: float
    tumour: object
    expected: str
    by_volume: str | None = None  # Where that differs
    says: str = ""  # A part of the reason
    given: dict = field(default_factory=dict)

    def but(self, **given):
        return replace(self, given=given)

    def visit(self):
        burden = self.tumour() if callable(self.tumour) else self.tumour
        return AssessedVisit(f"week {self.week:g}", burden, **{"date": week(self.week), "checked": True} | self.given)


def timeline_of(story):
    events = tuple(line for line in story if isinstance(line, Event))
    history = History(events, next((line for line in story if isinstance(line, Diagnosis)), None))
    return assess([line.visit() for line in story if isinstance(line, Scan)], history)


def product_changes(labels, copies):
    """How far each copy's sum of diameter products is from that of `labels`, in percent, as a follow-up finds it."""
    first = AssessedVisit("the original", burden_of(labels))
    timelines = [assess([first, AssessedVisit("the copy", burden_of(copy))]) for copy in copies]
    return [abs(timeline.visits[1].product.from_baseline) for timeline in timelines]
