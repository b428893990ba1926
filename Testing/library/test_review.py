from dataclasses import replace

import numpy as np
import pytest

from GliomaLib.core.grids import Grid
from GliomaLib.core.labels import LabelMap
from GliomaLib.core.provenance import Origin, Provenance
from GliomaLib.core.roles import Role
from GliomaLib.imaging.label_files import read_labels, write_labels
from GliomaLib.segmentation.review import doubtful_places, find_pieces, territory

GRID = Grid((90, 50, 24), np.array([-45.0, -25, -24]), np.diag([1.0, 1, 2]))
POINTS = GRID.points(np.moveaxis(np.indices(GRID.shape), 0, -1).reshape(-1, 3)).reshape(*GRID.shape, 3)


def lesion(x, radius, height=1.0, rim=2.0):
    """A ball whose probability falls to nothing over `rim` millimetres."""
    distance = np.linalg.norm(POINTS - (x, 0, 0), axis=-1)
    return (height * np.clip(0.5 + (radius - distance) / rim, 0, 1)).astype(np.float32)


def test_pieces_come_largest_first_with_their_size_confidence_and_a_point_inside():
    probability, drawn = lesion(-30, 6, 0.7, rim=0.01) + lesion(0, 12, rim=0.01), lesion(30, 3) > 0.5
    pieces = find_pieces((probability > 0.5) | drawn, GRID, probability)
    assert [piece.ml for piece in pieces] == pytest.approx([7.24, 0.90, 0.11], rel=0.1)
    assert [piece.confidence for piece in pieces] == [pytest.approx(1), pytest.approx(0.7), None]
    assert np.allclose([piece.point for piece in pieces], [(0, 0, 0), (-30, 0, 0), (30, 0, 0)], atol=2)
    assert np.array_equal(pieces[2].on(GRID), drawn)
    assert find_pieces(probability > 1, GRID) == []


def test_a_territory_holds_the_pieces_own_surroundings_and_no_others():
    probability = np.maximum.reduce([lesion(-10, 7, rim=12), lesion(10, 7, rim=12), lesion(36, 4, 0.3)])
    tumour, x = probability > 0.5, POINTS[..., 0]
    found = territory(tumour & (x > 0), tumour, probability, GRID)
    assert found[(probability > 0) & (x > 0) & (x < 25)].all()
    assert not found[(x < 0) | (x > 25)].any()


def test_doubt_is_where_the_probability_is_middling_and_not_along_a_sharp_border():
    unsure = lesion(25, 7, 0.5)
    probability = lesion(-20, 14, rim=1) + unsure
    missed = [((0, 20, 0), 0.5), ((0, -20, 0), 0.8)]
    first, second, third = doubtful_places(probability, GRID, missed)
    assert [(place.point, place.left_out) for place in (first, second)] == [((0, -20, 0), True), ((0, 20, 0), True)]
    assert (third.point, third.probability, third.left_out) == ((25, 0, 0), 0.5, False)
    assert doubtful_places(probability, GRID, decided=unsure > 0) == []


@pytest.mark.parametrize("origin", [Origin.AUTOMATIC, Origin.EXTERNAL])
def test_checked_is_kept_in_a_file_and_cleared_by_an_edit(origin, tmp_path):
    labels = LabelMap.from_masks(GRID, {Role.WHOLE: lesion(0, 9) > 0.5}, Provenance(origin, checked=True))
    write_labels(labels, tmp_path / "a.nii.gz")
    made = read_labels(tmp_path / "a.nii.gz").provenance
    assert str(made).endswith("; checked by the user")
    assert not made.edited().checked
    assert "checked" not in str(replace(made, checked=False))
