"""What a timeline holds beside its categories: identity, resection, growth rate, notes and warnings."""

from dataclasses import replace
from datetime import timedelta
from functools import partial

import numpy as np
import pytest

from GliomaLib.core.history import Diagnosis, EventKind
from GliomaLib.measures.response.categories import RESPONSES, Category
from GliomaLib.measures.response.course import assess
from GliomaLib.measures.response.resection import resect_class
from GliomaLib.measures.response.tracking import track_lesions
from support.stories import GRID, Scan, ball, drug, enhancing, event, non_enhancing, radiotherapy, surgery, timeline_of


def scans(*visits):
    return [Scan(week, tumour, "") for week, tumour in visits]


def numbers(*visits):
    """For each visit and each of its masks, the numbers of the lesions that it is a piece of."""
    (model,) = enhancing(10).enhancing
    lesions = [[replace(model, points=GRID.points(np.argwhere(mask))) for mask in masks] for masks in visits]
    tracks = track_lesions(lesions, on_flair=False)
    return [
        [[track.number for track in tracks if any(piece is lesion for piece in track.at(visit))] for lesion in found]
        for visit, found in enumerate(lesions)
    ]


def test_lesions_keep_their_numbers_when_they_change_rank_merge_and_part():
    left, right = ball(14, x=-10), ball(10, x=10)
    assert numbers([left, right], [ball(16, x=10), ball(8, x=-10)], [ball(36)], [right, left]) == [
        [[1], [2]],
        [[2], [1]],
        [[1, 2]],
        [[2], [1]],
    ]


def test_the_pieces_of_a_split_lesion_share_its_number_and_a_satellite_gets_its_own():
    assert numbers([ball(30)], [ball(8, x=-9), ball(8, x=9), ball(6, y=22)]) == [[[1]], [[1], [1], [2]]]


def test_a_lesion_that_goes_beside_another_has_not_merged_and_is_known_when_it_returns():
    large, small = ball(20), ball(8, x=17)
    assert numbers([large, small], [large], [large, small]) == [[[1], [2]], [[1]], [[1], [2]]]


@pytest.mark.parametrize(
    ("enhancing_ml", "other_ml", "expected"),
    [
        (0, 5, "1"),
        (0, 5.1, "2A"),
        (0, None, ""),
        (0.3, None, "2B"),
        (1, 50, "2B"),
        (1.01, 0, "3A"),
        (5, 0, "3A"),
        (5.01, 0, "3B"),
    ],
)
def test_rano_resect_classes(enhancing_ml, other_ml, expected):
    assert resect_class(enhancing_ml, other_ml) == expected


def test_the_residual_leaves_out_a_new_lesion_elsewhere_and_a_late_scan_gets_no_class():
    after = enhancing(10, 9, cavity_ml=20, flair=[20, 9])
    early, late = (
        timeline_of([surgery(1), *scans((-4, enhancing(40)), (week, after))]).visits[1].resection for week in (1.3, 9)
    )
    assert (early.enhancing_ml, early.non_enhancing_ml) == pytest.approx(np.pi / 6 * np.array([1, 8 - 1]))
    assert (early.rano_class, early.subclass, early.cavity_ml, late.rano_class) == (2, "2B", 20, None)
    assert "72 hours" not in str(early) and "56 days after" in str(late)


def test_days_after_the_scan_before_surgery_all_enhancement_is_residual():
    visits = timeline_of([surgery(1), *scans((0, enhancing(40)), (1.3, enhancing(0, 14, cavity_ml=20)))]).visits
    assert (visits[1].resection.rano_class, visits[1].by_diameters.category) == (3, Category.BASELINE)


def test_a_tumour_that_never_enhanced_gets_its_residual_but_no_class():
    timeline = timeline_of([surgery(1), *scans((0, non_enhancing(60)), (2, non_enhancing(40, cavity_ml=70)))])
    resection = timeline.visits[1].resection
    assert (resection.non_enhancing_ml, resection.rano_class) == (pytest.approx(33.5, abs=0.1), None)


def test_a_biopsy_is_class_4_and_makes_no_baseline():
    visits = timeline_of(
        [event("biopsy", 1), *scans((0, enhancing(30)), (8, enhancing(30)), (16, enhancing(30)))]
    ).visits
    assert [visit.resection and visit.resection.rano_class for visit in visits] == [None, 4, None]
    assert [visit.baseline for visit in visits] == [0, 0, 0]


def test_an_idh_mutant_tumour_gets_no_class():
    story = [Diagnosis.GRADE_3, surgery(1), *scans((0, enhancing(40)), (1.3, enhancing(0, cavity_ml=20)))]
    assert timeline_of(story).visits[1].resection.rano_class is None


def test_the_growth_rate_of_a_ball_that_gains_4_mm_a_year():
    growth = timeline_of(scans(*((52 * year, non_enhancing(40 + 4 * year)) for year in range(4)))).visits[-1].growth
    mean_over_true_diameter = (np.pi / 3) ** (1 / 3)
    assert growth.mm_per_year == pytest.approx(4 * mean_over_true_diameter * 365.25 / 364)


def test_the_doubling_time_starts_at_the_baseline_and_needs_growth():
    doubling = scans((0, enhancing(50)), *((10 + 5 * step, enhancing(12 * 2 ** (step / 3))) for step in range(3)))
    visits = timeline_of([surgery(1), *doubling]).visits
    assert (visits[1].growth, visits[-1].growth.doubling_days) == (None, pytest.approx(35))
    shrinking = timeline_of(scans((0, enhancing(30)), (10, enhancing(20)))).visits[-1].growth
    assert shrinking.mm_per_year < 0 and shrinking.doubling_days is None


def test_regrowth_is_timed_from_the_smallest_size():
    sizes = (0, enhancing(40)), (10, enhancing(12)), (20, enhancing(24))
    growth = timeline_of(scans(*sizes)).visits[-1].growth
    assert (growth.since, growth.doubling_days) == ("week 10", pytest.approx(70 / 3))


def test_without_dates_surgery_is_still_no_response_and_nothing_is_confirmed():
    earlier, later = (replace(scan.visit(), date=None) for scan in scans((0, enhancing(40)), (8, enhancing(12))))
    plain = assess([earlier, later]).visits[1]
    assert (str(plain.by_diameters), plain.growth) == ("partial response (preliminary)", None)
    operated = assess([earlier, replace(later, after_surgery=True)]).visits[1]
    assert (operated.by_diameters.category, operated.resection.rano_class) == (Category.BASELINE, None)
    assert str(operated.resection).endswith("it takes a scan within 72 hours of surgery, whose date was not given.")


def test_what_was_not_supplied_is_said():
    first, second = scans((0, enhancing(40)), (8, enhancing(20)))

    def notes(before, **now):
        return " ".join(timeline_of([first.but(steroids=before), second.but(**now)]).visits[1].remarks)

    assert "steroids and clinical status" in notes(None)
    assert "the baseline's steroids." in notes(None, steroids=4.0, clinical="stable")
    assert notes(4.0, steroids=4.0, clinical="stable") == notes(None, steroids="none", clinical="better") == ""


def test_growth_up_to_a_new_baseline_is_not_passed_over():
    visit = timeline_of([radiotherapy(8), *scans((0, enhancing(20)), (12, enhancing(40)))]).visits[1]
    assert visit.by_diameters.category is Category.BASELINE and "700% above" in " ".join(visit.remarks)


@pytest.mark.parametrize(
    ("events", "later", "codes"),
    [
        ([], enhancing(25), []),
        ([], enhancing(0, 8), ["possible-surgery"]),
        ([], enhancing(0), ["possible-surgery", "enhancement-gone"]),
        ([surgery(-9)], enhancing(0), ["no-cavity", "enhancement-gone"]),
        ([surgery(1)], enhancing(0, cavity_ml=20), []),
        ([], enhancing(12, cavity_ml=20), ["surgery-assumed"]),
        ([surgery(1)], enhancing(12), ["no-cavity"]),
        ([surgery(0)], enhancing(0), ["day-of-surgery"]),
        ([surgery(1)], enhancing(12, cavity_ml=292), ["implausible-cavity"]),
    ],
)
def test_warnings(events, later, codes):
    timeline = timeline_of([*events, *scans((0, enhancing(40)), (8, later))])
    assert [warning.code for warning in timeline.warnings] == codes


def random_story(seed):
    random = np.random.default_rng(seed)
    weeks = np.cumsum(random.integers(1, 14, random.integers(1, 8))).tolist()
    kind = (enhancing, non_enhancing)[seed % 2]
    story = [
        Scan(week, kind(*random.choice([0, 6, 12, 20, 40], 3).tolist()), "").but(
            checked=random.random() > 0.05,
            steroids=[None, 0.0, 4.0, "more", "less", "same"][random.integers(6)],
            why_no_enhancement="It has no T1C." if random.random() < 0.1 else "",
        )
        for week in weeks
    ]
    makers = surgery, radiotherapy, partial(drug, "lomustine"), partial(drug, "bevacizumab"), partial(event, "biopsy")
    events = [make(random.uniform(-5, 60) // 1 + 0.5) for make in makers if random.random() < 0.5]
    return story, [*events, [None, *Diagnosis][random.integers(4)]]


def test_in_any_history_no_response_follows_surgery_or_has_a_new_lesion_or_lacks_a_check():
    responses = 0
    for seed in range(300):
        story, events = random_story(seed)
        course = timeline_of(story + events)
        visits, operations = course.visits, course.history.of(EventKind.SURGERY)
        assert [index for line in course.lines for index in line.visits] == list(range(len(story)))
        assert all(line.progression != "no" for line in course.lines[:-1])
        for visit in visits:
            if visit.by_diameters.category in RESPONSES:
                responses += 1
                baseline = visits[visit.baseline]
                assert not any(baseline.date < event.end <= visit.date for event in operations)
                irradiated = course.history.of(EventKind.RADIOTHERAPY)
                assert not any(
                    baseline.date < each.end <= visit.date <= each.end + timedelta(84) for each in irradiated
                )
                assert baseline.checked and visit.checked and not visit.new_lesions
                assert visit.product.from_baseline <= -25
    assert responses > 5
