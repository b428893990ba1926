"""Lines of treatment, the reader's last word, and how the tables and the report show both."""

from xml.etree import ElementTree

import pytest

from GliomaLib.core.history import Diagnosis
from GliomaLib.core.provenance import Caveat
from GliomaLib.errors import GliomaError
from GliomaLib.measures.response.categories import Category
from GliomaLib.reporting.follow_up.chart import chart_of
from GliomaLib.reporting.follow_up.lesion_pictures import VisitImages
from GliomaLib.reporting.follow_up.report import follow_up_html
from GliomaLib.reporting.follow_up.rows import line_rows, timeline_rows
from GliomaLib.reporting.follow_up.summary import summary
from GliomaLib.reporting.follow_up.svg import chart_svg
from support.stories import Scan, ball, drug, enhancing, event, label_map, radiotherapy, surgery, timeline_of, week


def scan(at_week, *sizes, flair=None, **given):
    return Scan(at_week, enhancing(*sizes, flair=flair), "").but(**given)


def outcomes(*story):
    names = "treatment", "best_response", "best_confirmed_response", "progression", "progression_date"
    return [tuple(row[name] for name in names) for row in line_rows(timeline_of(story))]


def day(at_week):
    return week(at_week).isoformat()


def page(*story, warnings=()):
    course = timeline_of(story)
    images = [VisitImages(label_map(enhancing=ball(5)), dict)] * len(course.visits)
    return follow_up_html(course, images, warnings)


THREE_LINES = [
    *(drug("temozolomide", -6), radiotherapy(0), scan(4, 20), scan(16, 20), scan(28, 30)),
    *(drug("bevacizumab", 29), scan(37, 18), scan(45, 17), scan(53, 28)),
    *(drug("lomustine", 54), scan(61, 18)),
]


def test_each_line_has_its_best_response_and_its_date_of_progression():
    assert outcomes(*THREE_LINES) == [
        ("radiotherapy, temozolomide", "stable disease", "stable disease", "yes", day(28)),
        ("bevacizumab", "partial response", "partial response", "yes", day(53)),
        ("lomustine", "partial response", "stable disease", "no", None),
    ]
    course = timeline_of(THREE_LINES)
    assert [row["baseline_date"] for row in line_rows(course)] == [day(4), day(28), day(53)]
    assert [(row["line"], row["treatment"]) for row in timeline_rows(course)][2:4] == [
        (1, "radiotherapy, temozolomide"),
        (2, "bevacizumab"),
    ]
    assert f"line 3 of treatment (lomustine), against the baseline of {day(53)}" in " ".join(summary(course))


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        ([scan(10, 27)], ("not assessable", "preliminary", None)),
        ([scan(10, 27), scan(16, 35)], ("progressive disease", "yes", day(10))),
        ([scan(10, 27), scan(16, 27), scan(30, 35)], ("stable disease", "yes", day(30))),
        ([scan(10, 27), drug("lomustine", 11)], ("progressive disease", "yes", day(10))),
        ([scan(16, 20), event("leptomeningeal spread", 20)], ("stable disease", "yes", day(20))),
        (
            [scan(16, 20, steroids=8.0), scan(24, 20, steroids=8.0, clinical="worse")],
            ("progressive disease", "yes", day(16)),
        ),
        ([scan(16, 30), scan(24, 10), scan(32, 10)], ("progressive disease", "yes", day(16))),
        ([scan(16, 20), scan(24, 30, checked=False)], ("withheld until checked", "withheld until checked", None)),
    ],
)
def test_when_a_line_ends(later, expected):
    _, best, _, progression, date = outcomes(radiotherapy(0), scan(4, 20, steroids=2.0), *later)[0]
    assert (best, progression, date) == expected


@pytest.mark.parametrize("adjuvant", ["temozolomide", "tumour treating fields", "PCV"])
def test_the_planned_treatment_does_not_turn_pseudoprogression_into_a_response(adjuvant):
    story = radiotherapy(0), scan(4, 20), scan(10, 30), drug(adjuvant, 11), scan(19, 20), scan(32, 20)
    assert outcomes(*story) == [(f"radiotherapy, {adjuvant}", "stable disease", "stable disease", "no", None)]


def test_a_line_without_a_visit_is_not_said_to_be_free_of_progression():
    assert outcomes(scan(0, 20), scan(12, 30), drug("lomustine", 13))[1][3] == "not assessable"


@pytest.mark.parametrize(("then", "confirmed"), [(scan(10, 30), "stable disease"), (scan(14, 12), "partial response")])
def test_the_readers_response_must_last_too(then, confirmed):
    story = scan(0, 20), scan(8, 16, override=Category.PARTIAL, override_reason="by eye"), then
    assert outcomes(*story)[0][1:3] == ("partial response", confirmed)


def test_a_lower_dose_is_still_a_dose():
    story = scan(0, 20, steroids=8.0), scan(8, steroids="less"), scan(16, steroids="same"), scan(24, steroids="none")
    responses = [row["response"] for row in timeline_rows(timeline_of(story))]
    assert responses[1:] == ["partial response", "partial response", "complete response"]


def test_a_decline_at_the_baseline_is_asked_about():
    course = timeline_of([scan(-8, 20), radiotherapy(0), scan(4, 20, clinical="worse"), scan(12, 20)])
    assert [warning.code for warning in course.warnings] == ["early-decline"]


def test_a_second_operation_opens_a_line_that_the_next_drug_joins():
    story = scan(0, 20), scan(12, 30), surgery(13), scan(13.2, 12), drug("lomustine", 16), scan(24, 12)
    assert [each[0] for each in outcomes(*story)] == ["", "surgery, lomustine"]


def test_a_line_whose_end_depends_on_the_diagnosis_gets_no_date():
    story = scan(0, 20, flair=[30]), scan(12, 20, flair=[60])
    assert outcomes(*story) == [("", *["depends on the diagnosis"] * 3, None)]
    row, course = timeline_rows(timeline_of(story))[1], timeline_of(story)
    assert (row["response_as_glioblastoma"], row["response_as_idh_mutant"]) == ("stable disease", "progressive disease")
    assert (row["flair_product_from_baseline_percent"], course.warnings[0].code) == (300, "diagnosis-needed")
    assert outcomes(Diagnosis.GRADE_3, *story)[0][-1] == day(12)


def test_drugs_show_on_the_chart_and_no_line_joins_two_sets_of_targets():
    chart = chart_of(timeline_of(THREE_LINES))
    assert [(span.name, span.start, span.end) for span in chart.treatments if span.name == "bevacizumab"] == [
        ("bevacizumab", 175, 350)
    ]
    assert chart.panels[0].baselines == [None, None, None, 900, None, None, 784]
    texts = {element.text for element in ElementTree.fromstring(chart_svg(chart)).iter("text")}
    assert {"temozolomide", "bevacizumab", "lomustine"} <= texts


def test_an_override_ends_the_line_and_stands_beside_the_computed_category():
    story = scan(0, 20), scan(12, 20, override=Category.PROGRESSIVE, override_reason="<perfusion>", note="see & sign")
    row, html = timeline_rows(timeline_of(story))[1], page(*story)
    assert (row["response"], row["computed_response"]) == ("progressive disease", "stable disease")
    assert outcomes(*story)[0][-1] == day(12)
    assert all(text in html for text in ("&lt;perfusion&gt;", "own rules it is stable disease", "see &amp; sign"))


def test_the_readers_baseline_keeps_the_progression_that_it_shows():
    story = scan(0, 20), scan(12, 30, override=Category.BASELINE), scan(20, 20)
    assert [each[1::3] for each in outcomes(*story)] == [("progressive disease", day(12)), ("partial response", None)]


def test_chosen_targets_stand_beside_glioma_s_own():
    first, second = timeline_rows(timeline_of([scan(0, 40, 20, chosen_targets=("2",)), scan(8, 40, 12)]))
    assert (first["target_lesions"], first["notes"]) == (
        "2",
        "The reader has chosen as targets: 2. Glioma would take 1 and 2.",
    )
    assert (second["response"], second["computed_response"]) == ("partial response", "stable disease")


@pytest.mark.parametrize(
    ("story", "message"),
    [
        (
            [scan(0, 40, 8, chosen_targets=("2",))],
            r"2 is no measurable lesion of week 0.*Choose among 1 \(40 × 40 mm\)",
        ),
        ([scan(0, 20, 20, 20, 20, chosen_targets=tuple("1234"))], "at most 3 targets"),
        ([scan(0, 40), scan(8, 40, chosen_targets=("1",)), scan(16, 40)], "week 8, which is no baseline"),
    ],
)
def test_targets_that_cannot_be_any_are_refused(story, message):
    with pytest.raises(GliomaError, match=message):
        timeline_of(story)


def test_the_top_of_the_report_says_what_is_unchecked_and_has_only_warnings_to_act_on():
    warnings = [Caveat("no-enhancement", "Nothing enhances."), Caveat("brain-mask", "See the mask.")]
    checked = page(surgery(-1), scan(0, 20), scan(8, 20), warnings=warnings)
    assert 'class="warning"' not in checked
    assert all(
        text in checked.partition("<h2>Remarks")[2] for text in ("Nothing enhances", "See the mask", "No cavity")
    )
    top = page(scan(0, 20), scan(8, 20, checked=False), warnings=warnings).partition("<h2>Size")[0]
    assert top.index("Not checked") < top.index("<h2>Conclusion") and "See the mask" in top and "Nothing enh" not in top
