"""From T1C alone there is a core, and no job may pass it off as the whole tumour."""

from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk

import GliomaLib as api
from GliomaLib.core.roles import CORE_ROLES, Role
from GliomaLib.imaging.label_files import write_labels
from GliomaLib.measures.measurement import volumes_of
from GliomaLib.measures.overlap import dice
from GliomaLib.segmentation.models import load_segmentation_model
from GliomaLib.workflows.follow_up.like_with_like import basis_for
from support.cohorts import rows_in
from support.small_visits import write_visit


@pytest.fixture(scope="module")
def case(phantom, tmp_path_factory):
    folder = write_visit(tmp_path_factory.mktemp("cases") / "a", {"t1c": phantom.scans["t1c"]})
    write_labels(phantom.truth, folder / "seg.nii.gz")
    return folder


@pytest.fixture(scope="module")
def result(case):
    return api.segment(case)


def test_it_gives_the_core_and_no_oedema_at_any_theta(result, phantom):
    assert dice(result.labels().labelled.labels.mask(*CORE_ROLES), phantom.truth.mask(*CORE_ROLES)) > 0.85
    for theta in (0, 0.5):
        labels = result.labels(theta)
        assert labels.names == {1: "necrosis", 3: "enhancing"} and labels.labelled.labels.values == [1, 3]
        assert "extent-unknown" in [warning.code for warning in labels.warnings]


@pytest.mark.parametrize("suffix", [".nii.gz", ".seg.nrrd"])
def test_the_whole_tumour_is_unknown_also_in_a_saved_map_and_a_plain_copy(result, tmp_path, suffix):
    result.save(tmp_path / f"seg{suffix}")
    (tmp_path / "elsewhere").mkdir()
    sitk.WriteImage(sitk.ReadImage(tmp_path / f"seg{suffix}"), tmp_path / "elsewhere" / f"seg{suffix}")
    for folder in (tmp_path, tmp_path / "elsewhere"):
        measured = api.measure(folder / f"seg{suffix}")
        assert (measured.volumes["whole"], measured.volumes["oedema"]) == (None, None)
        assert measured.volumes["core"] > 1 and measured.lesions[0].measurable


def test_the_report_names_neither_a_whole_tumour_nor_flair_change(result):
    html = api.report(result.labels()).html
    assert "Enhancing tumour in" in html and "Whole tumour" not in html and "T2/FLAIR change" not in html


def test_no_click_makes_oedema_but_a_person_may_draw_it(result):
    labels = result.labels()
    assert labels.add((-30, 8, 43)).non_enhancing().labelled.labels.values == [1]
    with pytest.raises(api.GliomaError, match="without FLAIR or T2"):
        labels.mark("oedema", (-30, 8, 22))
    own = labels.labelled.labels
    array = sitk.GetArrayFromImage(own.image)
    array[:2, :2, :2] = 2
    drawn = replace(own, image=own.grid.image(array), roles=own.roles | {2: Role.OEDEMA})
    assert volumes_of(drawn)["whole"] == pytest.approx(np.count_nonzero(array) * own.grid.voxel_ml)


def test_a_batch_and_its_scores_leave_the_whole_tumour_empty(glioma, case, tmp_path):
    glioma("batch", case.parent, "--jobs", 1, "--out", tmp_path / "batch")
    row = rows_in(tmp_path / "batch" / "results.csv")["a"]
    assert (row["status"], row["whole_ml"], row["oedema_ml"]) == ("needs review", "", "") and float(row["core_ml"]) > 1
    glioma("evaluate", "segment", case.parent, "--out", tmp_path / "scores")
    scores = rows_in(tmp_path / "scores" / "cases.csv")["a"]
    assert "dice_whole" not in scores and float(scores["dice_core"]) > 0.85


def test_a_visit_with_t1c_alone_does_not_cost_the_others_a_contrast():
    visits, model = [("t1c", "t2", "flair"), ("t1c",)], load_segmentation_model()
    assert [basis_for(own, visits, model, False).extent for own in visits] == visits
