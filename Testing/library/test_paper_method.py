from types import SimpleNamespace

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st

from GliomaLib.core.contrasts import CONTRASTS
from GliomaLib.core.roles import Role
from GliomaLib.errors import GliomaError
from GliomaLib.imaging.cases import find_label_file
from GliomaLib.imaging.label_files import read_truth
from GliomaLib.measures.overlap import dice, hausdorff_95, sensitivity, specificity
from GliomaLib.preparation.pipeline import prepare_study
from GliomaLib.segmentation.models import load_segmentation_model
from GliomaLib.segmentation.random_forest.features import channel_features, normalize, voxel_features
from GliomaLib.segmentation.relabeling import relabel, tumour_fraction
from GliomaLib.workflows.segmenting import SegmentOptions, segment
from support.data import check_case
from support.shapes import reordered, same_voxels

seeds = st.integers(0, 10**6)
PAPER = SegmentOptions("paper")


def cube_around(index, reach):
    return tuple(slice(max(i - reach, 0), i + reach + 1) for i in index)


def test_quartiles_become_600_and_800_within_limits_and_only_zero_is_missing():
    array = np.array([0, -500, -10, 10, 20, 30, 40, 50, 60, 900], float).reshape(1, 2, 5)
    assert normalize(array, "t1").ravel().tolist() == [0, 200, 500, 600, 650, 700, 750, 800, 850, 1200]


@given(seeds)
def test_features_come_from_the_valid_26_neighbours(seed):
    random = np.random.default_rng(seed)
    array = (random.integers(200, 1201, (4, 5, 3)) * (random.random((4, 5, 3)) < 0.8)).astype(np.int16)
    features = channel_features(array, np.ones(array.shape, bool)).T
    for index, found in zip(np.ndindex(array.shape), features, strict=True):
        others = array.copy()
        others[index] = 0
        valid = others[cube_around(index, 1)][others[cube_around(index, 1)] != 0]
        assert found == pytest.approx([array[index] or valid.mean(), valid.min(), valid.max(), valid.mean()])


def test_one_missing_value_is_classified_but_not_trained_on_and_two_are_outside():
    channels = {name: np.random.default_rng(0).uniform(1, 9, (3, 3, 3)) for name in CONTRASTS}
    channels["t1"][0, 0, :2] = channels["t2"][0, 0, 0] = 0
    features = voxel_features(channels)
    assert features.columns.shape == (16, 26)
    assert not features.brain[0, 0, 0]
    assert features.complete.tolist() == [False] + [True] * 25


@given(seeds, st.sampled_from([3, 5]))
def test_relabeling_counts_neighbours_inside_the_brain_and_is_strict(seed, cube):
    random = np.random.default_rng(seed)
    tumour, brain = random.random((2, 5, 4, 6)) < [[[[0.4]]], [[[0.8]]]]
    kept = relabel(tumour_fraction(tumour, brain, cube), 0.4)
    for index in np.ndindex(brain.shape):
        around = cube_around(index, cube // 2)
        assert kept[index] == (brain[index] and 5 * (tumour & brain)[around].sum() > 2 * brain[around].sum())


def test_scores_have_their_known_values():
    true, predicted, brain = np.zeros((3, 10, 10, 10), bool)
    true[2:6, 2:6, 2:6] = predicted[2:6, 2:6, 4:8] = brain[:8] = True
    assert (dice(predicted, true), sensitivity(predicted, true)) == (0.5, 0.5)
    assert specificity(predicted, true, brain) == (736 - 32) / 736
    assert hausdorff_95(predicted, true, (1, 1, 3)) == 6
    assert dice(true & False, true & False) == 1
    assert np.isnan(hausdorff_95(true & False, true, (1, 1, 1)))


@pytest.fixture(scope="module")
def real_votes(real_scans):
    model, study = load_segmentation_model("paper"), prepare_study(real_scans)
    features = voxel_features(study.channels)
    return SimpleNamespace(model=model, grid=study.grid, features=features, votes=model.classify(features))


def test_the_shipped_forest_has_the_papers_size_and_its_accuracy_on_an_unseen_case(real_votes):
    assert (len(real_votes.model.trees), real_votes.model.relabeling.theta) == (125, 0.4)
    true = read_truth(find_label_file(check_case())).on(real_votes.grid).mask(Role.WHOLE)
    votes, brain = real_votes.votes, real_votes.features.brain
    # At the paper's p_N of 0.88, as its out-of-bag accuracy is
    assert 0.88 * specificity(votes, true, brain) + 0.12 * sensitivity(votes, true) >= 0.95


def test_the_voting_shortcut_changes_under_one_voxel_in_ten_thousand(real_votes):
    features = real_votes.features
    assert (real_votes.votes != real_votes.model.classify(features, shortcut=False)).sum() < 1e-4 * features.brain.sum()


def test_voxel_order_pixel_type_and_scale_change_nothing(phantom):
    others = {
        name: reordered(sitk.Cast(image, sitk.sitkFloat64) * 0.125, order)
        for (name, image), order in zip(phantom.scans.items(), ("RAS", "SRP", "IAL", "LPS"), strict=True)
    }
    assert same_voxels(segment(phantom.scans, PAPER).labels(), segment(others, PAPER).labels())


def test_it_needs_all_four_contrasts(phantom):
    with pytest.raises(GliomaError, match="Add T1, T2"):
        segment({name: phantom.scans[name] for name in ("t1c", "flair")}, PAPER)
