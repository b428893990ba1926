"""The follow-up report, its chart and its rows."""

import base64
import csv
import io
import re
import weakref
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from GliomaLib.core.provenance import Caveat
from GliomaLib.core.roles import Role
from GliomaLib.imaging.tables import table_text
from GliomaLib.measures.measurement import measure
from GliomaLib.measures.response.burden import burden_of
from GliomaLib.measures.response.categories import Category
from GliomaLib.reporting import tables
from GliomaLib.reporting.follow_up.chart import chart_of
from GliomaLib.reporting.follow_up.lesion_pictures import VisitImages
from GliomaLib.reporting.follow_up.report import follow_up_html
from GliomaLib.reporting.follow_up.rows import lesion_rows, timeline_rows
from GliomaLib.reporting.follow_up.svg import chart_svg
from support.stories import GRID, Scan, ball, enhancing, label_map, radiotherapy, surgery, timeline_of

BLOOD = ball(16, x=-18)


def images(labels, bright_before_contrast=False, contrasts=("t1", "t1c", "flair")):
    t1 = np.where(ball(88), np.float32(100), 0) + np.float32(90) * bright_before_contrast
    arrays = {"t1": t1, "t1c": 3 * t1 + np.float32(270) * labels.mask(Role.ENHANCING), "flair": t1}
    return VisitImages(labels, lambda: {name: GRID.image(arrays[name]) for name in contrasts})


@pytest.fixture(scope="module")
def resected():
    """A resected tumour with blood in its cavity, and a new lesion in another slice."""
    labels = label_map(enhancing=ball(20, x=-18)), label_map(enhancing=ball(8, x=20, z=15), cavity=BLOOD)
    story = [Scan(0, burden_of(labels[0]), ""), surgery(1), Scan(30, burden_of(labels[1]), "")]
    return timeline_of(story), [images(labels[0]), images(labels[1], BLOOD)]


def sections(html):
    return dict(re.findall(r"<h2>(.*?)</h2>(.*?)</section>", html, re.DOTALL))


def tiles(section):
    found = re.findall(r'<img alt="(.*?)" src="data:image/png;base64,(.*?)"', section)
    return [(title, np.array(Image.open(io.BytesIO(base64.b64decode(data))))) for title, data in found]


def test_the_page_leads_with_the_conclusion_and_shows_the_new_lesion_first(resected):
    html = follow_up_html(*resected, [Caveat("x", "Mind <this>.")], "<b>A & B")
    titles = list(sections(html))
    assert [title.split()[0] for title in titles[:3]] == ["Conclusion", "Warnings", "Size"]
    assert titles[5:7] == ["Lesion 2, new at week 30", "Lesion 1, a target"]
    conclusion = sections(html)[titles[0]]
    assert (
        "New baseline, with a new lesion" in conclusion
        and "8 × 8 mm" in conclusion
        and "no RANO resect class" in conclusion
    )
    assert "partial response" not in html and "Cavity (mL)" in html
    assert "&lt;b&gt;A &amp; B" in html and "Mind &lt;this&gt;." in html and "<script" not in html


def test_each_lesion_is_shown_at_its_own_slice_and_subtraction_tells_blood_from_enhancement(resected):
    found = sections(follow_up_html(*resected))
    new, old = tiles(found["Lesion 2, new at week 30"]), tiles(found["Lesion 1, a target"])
    assert [title for title, _ in new] == 2 * ["T1C", "T1C", "FLAIR", "T1", "T1C minus T1"]

    def middle(tile):
        return tile[1][118:124, 118:124].mean()

    assert middle(new[4]) < 10 and middle(new[9]) > 200
    assert middle(old[6]) > 1.5 * middle(new[1]) and middle(old[9]) < 10
    assert all((tile == Role.CAVITY.colour).all(axis=-1).any() for _, tile in old[5:9])


def test_ten_visits_hold_one_visits_scans_at_a_time_and_a_missing_scan_leaves_a_gap(resected):
    labels, alive = resected[1][0].labels, []

    def counted(each):
        def scans():
            assert not any(reference() is not None for reference in alive)
            loaded = each.scans()
            alive.extend(map(weakref.ref, loaded.values()))
            return loaded

        return VisitImages(each.labels, scans)

    timeline = timeline_of([Scan(8 * visit, resected[0].visits[0].burden, "") for visit in range(10)])
    visits = [counted(each) for each in 9 * [images(labels)] + [images(labels, contrasts=["t1c"])]]
    section = sections(follow_up_html(timeline, visits))["Lesion 1, a target"]
    assert [title for title, _ in tiles(section)] == 9 * ["T1C", "FLAIR"] + ["T1C"] and "No FLAIR" in section


def test_a_lesion_has_the_volume_that_measure_gives_it():
    labels = label_map(enhancing=ball(30), necrosis=ball(26))
    (row,) = lesion_rows(timeline_of([Scan(0, burden_of(labels), "")]))
    assert row["Volume (mL)"] == tables.lesion_rows(measure(labels))[0]["Volume (mL)"] == pytest.approx(14.1, abs=0.3)
    assert row["Followed by volume (mL)"] == round(labels.mask(Role.ENHANCING).sum() / 1000, 2)


def test_a_lone_visit_without_any_tumour_has_a_page():
    labels = label_map(enhancing=ball(1, x=99))
    html = follow_up_html(timeline_of([Scan(0, burden_of(labels), "")]), [images(labels)])
    assert "The first visit is the baseline." in html and "<svg" in html


REGROWTH = [
    Scan(-12, enhancing(50), ""),
    surgery(-11),
    radiotherapy(-2),
    Scan(2, enhancing(40, cavity_ml=20), "").but(steroids=2.0),
    Scan(12, enhancing(20, cavity_ml=18), ""),
    Scan(16, enhancing(0), "").but(why_no_enhancement="Week 16 has no T1C."),
    Scan(24, enhancing(24, cavity_ml=18), ""),
]


def test_the_charts_thresholds_follow_the_nadir_and_no_line_crosses_a_treatment():
    chart = chart_of(timeline_of(REGROWTH))
    diameters = chart.panels[0]
    assert (chart.days, diameters.targets) == ([0, 98, 168, 196, 252], [2500, 1600, 400, None, 576])
    assert chart.continues == [False, False, True, True, True]
    assert [(each.visit, each.size) for each in diameters.thresholds if each.category is Category.PROGRESSIVE] == [
        (2, 2000),
        (4, 500),
    ]
    assert {each.size for each in diameters.thresholds if each.category is Category.PARTIAL} == {800}
    texts = {element.text for element in ElementTree.fromstring(chart_svg(chart)).iter("text")}
    assert {"Surgery", "Radiotherapy", "progression threshold", "2024-01"} <= texts


def test_numbers_in_the_csv_are_numbers_and_what_is_unknown_is_empty():
    text = table_text(timeline_rows(timeline_of(REGROWTH), [Caveat("x", "Mind this.")]))
    rows = list(csv.DictReader(io.StringIO(text.lstrip("\ufeff"))))
    assert [row["response"] for row in rows[1:]] == [
        "baseline",
        "partial response",
        "not assessable",
        "progressive disease",
    ]
    numeric = [name for name in rows[0] if re.search(r"_(ml|mm2|percent|year|days|mg|class)$", name)]
    last = {name: float(rows[-1][name]) for name in numeric if rows[-1][name]}
    assert (last["product_from_baseline_percent"], last["product_from_nadir_percent"], last["cavity_ml"]) == (
        -64,
        44,
        18,
    )
    assert all(np.isfinite(float(row[name] or 0)) for row in rows for name in numeric)
    assert (rows[0]["date"], rows[3]["enhancing_ml"], rows[-1]["warnings"]) == ("2023-10-09", "", "Mind this.")
