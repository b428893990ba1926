"""The shipped network on the `check` cases, at the bars that the project has set itself."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from GliomaLib.core.grids import Grid
from GliomaLib.core.roles import CORE_ROLES, TUMOUR_ROLES, Role
from GliomaLib.imaging.cases import find_scans, read_scans
from GliomaLib.imaging.label_files import read_truth
from GliomaLib.measures.overlap import dice
from GliomaLib.segmentation.labelled_cases import find_labelled_cases
from GliomaLib.workflows.follow_up.comparing import compare_visits
from GliomaLib.workflows.labelled_study import LabelledStudy
from GliomaLib.workflows.segmenting import SegmentOptions, segment, segment_study, segment_with_study
from support.clinic import movement
from support.data import DATA, check_case
from support.goals import expected_to_fail
from support.grafts import PLACES, bled, brightened, lit_unevenly, middle_of, pasted
from support.stored import RELEASE_0_2
from support.surgery import drained, lined

NON_ENHANCING = "BraTS2021_01484"
CHECK_CASES = (
    *("BraTS-SSA-00011-000", "BraTS-SSA-00049-000"),
    *("BraTS2021_00000", "BraTS2021_00006", "BraTS2021_00495", NON_ENHANCING),
)
BLUR_THICKENS = expected_to_fail("blurring thickens the enhancing rim by 3.7%")
REGIONS = {"whole": TUMOUR_ROLES, "core": CORE_ROLES, "enhancing": (Role.ENHANCING,)}


def study_of(scans):
    field, study = segment_with_study(scans)
    return LabelledStudy(scans, field.labels(), prepared=study, belongs=True)


@cache
def measured():
    """Every figure for every case, from one reading of each."""
    rows = {}
    for seed, case in enumerate(find_labelled_cases(check_case().parent, table=DATA / "cases.csv")):
        scans, truth = read_scans(find_scans(case.folder)), read_truth(case.folder / "seg.nii.gz", case.names)
        visit = study_of(scans)
        row = {name: dice(visit.labels.mask(*roles), truth.mask(*roles)) for name, roles in REGIONS.items()}
        row["enhancing mL"] = visit.labels.mask(Role.ENHANCING).sum() / 1000
        row["cavity mL"] = visit.labels.mask(Role.CAVITY).sum() / 1000
        after, cavity = drained(visit.study(), truth, seed)
        told = segment_study(after, SegmentOptions(operated=True)).labels()
        row["cavity"] = dice(told.on(after.grid).mask(Role.CAVITY), cavity)
        alone = segment_study(replace(visit.study(), channels={"t1c": visit.study().channels["t1c"]})).labels()
        row |= {
            f"{name} from T1C": dice(alone.mask(*REGIONS[name]), truth.mask(*REGIONS[name]))
            for name in ("core", "enhancing")
        }
        for subset in ("t1c flair", "t1 t1c t2"):
            fewer = segment({name: scans[name] for name in subset.split()}).labels()
            row[subset] = dice(fewer.mask(*TUMOUR_ROLES), truth.mask(*TUMOUR_ROLES))
        grid = visit.labels.grid
        move = movement(np.random.default_rng(seed), grid.centre(), mm=6, degrees=6)
        copy = {name: grid.image(grid.sample(image, transform=move)) for name, image in scans.items()}
        size = compare_visits(visit, study_of(copy)).size
        for name, change in (size.volumes | {"product": size.product}).items():
            if change and (change.earlier or change.later):
                row[f"moved {name}"] = np.inf if change.percent is None else abs(change.percent)
        print(case.name, {name: round(float(value), 3) for name, value in row.items()})
        rows[case.name] = row
    assert len(rows) == 6
    return rows


def figures(name, but=None):
    return [row[name] for case, row in measured().items() if case != but and name in row]


@pytest.mark.parametrize(("region", "bar"), [("whole", 0.955), ("core", 0.922), ("enhancing", 0.897)])
def test_mean_dice_is_no_worse_than_that_of_0_2(region, bar):
    assert np.mean(figures(region, but=NON_ENHANCING if region == "enhancing" else None)) >= bar


def test_the_tumour_that_does_not_enhance_is_given_no_enhancement():
    assert measured()[NON_ENHANCING]["enhancing mL"] == 0
    assert measured()[NON_ENHANCING]["enhancing from T1C"] == 1


def test_simulated_cavities_are_found_and_none_before_the_operation():
    assert np.median(figures("cavity")) >= 0.8
    assert figures("cavity mL") == [0] * 6


@pytest.mark.parametrize(("region", "bar"), [("core", 0.82), ("enhancing", 0.80)])
def test_mean_dice_from_t1c_alone(region, bar):
    assert np.mean(figures(f"{region} from T1C", but=NON_ENHANCING if region == "enhancing" else None)) >= bar


@cache
def labelled(name):
    cases = find_labelled_cases(check_case().parent, table=DATA / "cases.csv", checks=False)
    return next(case for case in cases if case.name == name).load()


@pytest.mark.parametrize("model", [None, RELEASE_0_2 / "network.glioma"], ids=["shipped", "0.2.0"])
def test_untold_of_surgery_it_takes_nothing_from_a_drained_tumour_and_asks(model):
    study, truth = labelled("BraTS2021_00495")
    after, cavity = drained(study, truth, 0)
    told, labels = (
        segment_study(after, SegmentOptions(None, model, True, operated)).labels().on(study.grid)
        for operated in (True, None)
    )
    assert dice(told.mask(Role.CAVITY), cavity) > 0.8
    assert not labels.has_role(Role.CAVITY) and labels.mask(*TUMOUR_ROLES)[cavity].mean() > 0.9
    assert "possible-cavity" in [warning.code for warning in labels.provenance.warnings]


def check_cases_but(failing, reason):
    return [pytest.param(name, marks=expected_to_fail(reason) if name == failing else ()) for name in CHECK_CASES]


@cache
def enhancing_share_of_wall(name, mm, nodule_mm=0):
    study, truth = labelled(name)
    after, wall = lined(*drained(study, truth, 0), mm, nodule_mm)
    return segment_study(after, SegmentOptions(operated=True)).labels().on(study.grid).mask(Role.ENHANCING)[wall].mean()


@pytest.mark.parametrize("mm", [3, 5])
@pytest.mark.parametrize("name", CHECK_CASES)
def test_after_surgery_most_of_a_thick_wall_is_enhancing_tumour(name, mm):
    assert enhancing_share_of_wall(name, mm) > 0.5


@pytest.mark.parametrize("name", CHECK_CASES)
def test_after_surgery_a_nodule_in_the_wall_is_found(name):
    assert enhancing_share_of_wall(name, 1, 6) > 0.1


@pytest.mark.parametrize("name", check_cases_but("BraTS2021_00006", "its nodule is faint, and is drawn too small"))
def test_after_surgery_most_of_a_nodular_wall_is_enhancing_tumour(name):
    assert enhancing_share_of_wall(name, 1, 6) > 0.5


@pytest.mark.parametrize("name", check_cases_but("BraTS-SSA-00011-000", "its bright lining is counted"))
def test_after_surgery_a_thin_lining_is_no_enhancing_tumour(name):
    assert enhancing_share_of_wall(name, 1) < 0.1


@pytest.mark.parametrize("place", PLACES)
def test_a_tumour_below_the_tentorium_is_found(place):
    (study, truth), (structure, ml) = labelled("BraTS2021_00000"), PLACES[place]
    after, mask = pasted(study, middle_of(structure, study, truth), ml, *labelled("BraTS2021_00495"))
    assert segment_study(after).labels().on(study.grid).mask(*TUMOUR_ROLES)[mask].mean() > 0.7


def test_brighter_enhancement_moves_no_volume_by_over_10_percent():
    study, _ = labelled("BraTS2021_00495")
    before = segment_study(study).labels().on(study.grid)
    after = segment_study(brightened(study, before.mask(*TUMOUR_ROLES), 1.4)).labels().on(study.grid)
    for role in (Role.NECROSIS, Role.OEDEMA, Role.ENHANCING):
        assert after.mask(role).sum() == pytest.approx(before.mask(role).sum(), rel=0.1)


def test_a_shaded_t1_adds_no_enhancement():
    study, truth = labelled(NON_ENHANCING)
    shaded = lit_unevenly(study, "t1", truth.on(study.grid).mask(*TUMOUR_ROLES))
    assert not segment_study(shaded).labels().mask(Role.ENHANCING).any()


def test_a_clot_leaves_no_hole_in_the_tumour():
    study, truth = labelled("BraTS2021_00495")
    after, clot = bled(study, truth.on(study.grid).mask(*TUMOUR_ROLES))
    assert segment_study(after).labels().on(study.grid).mask(*CORE_ROLES)[clot].mean() > 0.95


@pytest.mark.parametrize(("subset", "most_lost"), [("t1c flair", 0.02), ("t1 t1c t2", 0.04)])
def test_missing_contrasts_cost_little(subset, most_lost):
    assert np.mean(figures("whole")) - np.mean(figures(subset)) <= most_lost


@pytest.mark.parametrize("quantity", ["whole", "core", "oedema", "necrosis", "product"])
def test_a_moved_and_resampled_copy_changes_by_a_median_under_3_percent(quantity):
    assert np.median(figures(f"moved {quantity}")) < 3


@pytest.mark.parametrize("most_percent", [*(pytest.param(each, marks=BLUR_THICKENS) for each in (3, 3.5)), 4.1])
def test_the_enhancement_of_such_a_copy_changes_as_little(most_percent):
    assert np.median(figures("moved enhancing")) < most_percent


@pytest.mark.parametrize("quantity", ["whole", "core", "oedema", "enhancing", "necrosis", "product"])
def test_no_moved_and_resampled_copy_changes_by_over_15_percent(quantity):
    percents = figures(f"moved {quantity}")
    assert len(percents) >= 5
    assert max(percents) <= 15


def test_a_t1_without_a_t2_is_used(real_scans):
    without, with_t1 = (segment({name: real_scans[name] for name in names}) for names in (["flair"], ["t1", "flair"]))
    assert with_t1.source.contrasts == ("t1", "flair")
    assert with_t1.labels().mask(Role.WHOLE).sum() != without.labels().mask(Role.WHOLE).sum()


@pytest.mark.parametrize("through_the_tumour", [True, False])
def test_a_short_t1c_loses_no_tumour_and_keeps_its_grid_if_it_can(real_scans, real_labels, through_the_tumour):
    slices = np.nonzero(real_labels.mask(*TUMOUR_ROLES))[0]
    t1c = real_scans["t1c"][:, :, : int(slices.mean() if through_the_tumour else slices.max() + 8)]
    labels = segment(real_scans | {"t1c": t1c}).labels()
    assert "short-scan" in [warning.code for warning in labels.provenance.warnings]
    assert labels.grid.matches(Grid.of(t1c)) != through_the_tumour
    assert dice(labels.on(real_labels.grid).mask(*TUMOUR_ROLES), real_labels.mask(*TUMOUR_ROLES)) > 0.95
