"""The table of visits as users save it, and the DICOM tags that it is held against."""

import zipfile
from datetime import date
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from GliomaLib.core.history import Diagnosis, Event, EventKind, parse_diagnosis
from GliomaLib.errors import GliomaError
from GliomaLib.imaging.dates import column_dates, parse_date, readings
from GliomaLib.imaging.dicom import Exam
from GliomaLib.imaging.tables import Row
from GliomaLib.measures.response.categories import Category
from GliomaLib.workflows.follow_up.cells import parse_steroids, steroid_course
from GliomaLib.workflows.follow_up.events import Mention, parse_events
from GliomaLib.workflows.follow_up.like_with_like import shared_contrasts
from GliomaLib.workflows.follow_up.table import read_visits


@pytest.fixture
def table(tmp_path):
    def read(*lines, header="date,folder,event,steroids,clinical"):
        (tmp_path / "visits.csv").write_text("\n".join([header, *lines]), encoding="utf-8")
        read.whole = read_visits(tmp_path / "visits.csv")
        return read.whole.patients[0]

    return read


def steroids(patient):
    return steroid_course([visit.row for visit in patient.visits])


def dates(patient):
    return [visit.stated.date for visit in patient.visits]


@given(st.dates(date(1975, 1, 1), date(2065, 1, 1)))
def test_a_date_that_shows_its_order_is_read_in_any_usual_form(day):
    layouts = "%Y-%m-%d|%Y/%m/%d|%Y%m%d|%d.%m.%Y|%d %B %Y|%d-%b-%y|%b %d, %Y|%Y-%m-%dT10:30:00|%Y-%m-%d 00:00"
    texts = [day.strftime(layout) for layout in layouts.split("|")] + [str((day - date(1899, 12, 30)).days)]
    assert {parse_date(text) for text in texts} == {day}


SHORT_LAYOUTS = [between.join(f"%{letter}" for letter in order) for order in ("ymd", "dmy", "mdy") for between in "/-"]
LAYOUTS = [*SHORT_LAYOUTS, *(layout.replace("y", "Y") for layout in SHORT_LAYOUTS), "%d.%m.%y", "%y.%m.%d"]


@given(st.lists(st.dates(date(1990, 1, 1), date(2040, 1, 1)), min_size=1, max_size=3), st.sampled_from(LAYOUTS))
def test_no_column_of_dates_is_read_as_other_dates(days, layout):
    rows = [Row(Path("visits.csv"), 1, {"date": day.strftime(layout)}) for day in days]
    try:
        assert column_dates(rows, "date") == days
    except GliomaError as error:
        assert "ambiguous" in str(error) and not layout.startswith("%Y")


@given(
    st.dates(date(1850, 1, 1), date(2300, 1, 1)),
    st.sampled_from(["~", "<", "?", "ca. ", "not ", " or 2", " 9:00 or so"]),
)
def test_a_date_of_any_century_is_read_unless_it_is_hedged(day, hedge):
    assert parse_date(day.isoformat()) == day
    assert readings(f"{hedge}{day}") == readings(f"{day}{hedge}") == {}


def test_a_title_may_give_the_order_and_a_slip_in_the_year_is_noticed(table):
    for title, expected in (("yy/mm/dd", date(2024, 4, 22)), ("DD.MM.YY", date(2022, 4, 24))):
        assert dates(table("24/04/22,a", header=f"Date ({title}),folder")) == [expected]
    with pytest.raises(GliomaError, match="over 60 years after"):
        table("2024-01-01,a", "2204-03-01,b")


@pytest.mark.parametrize("text", ["262", "day 12", "2024-02-30", "13/13/2024", "1/2/3", "1 Ju 2024", "March 2024"])
def test_what_is_no_date_is_not_read_as_one(text):
    assert readings(text) == {}


def test_one_date_settles_the_order_of_its_column(table):
    assert dates(table("01/02/2024,a", "25/03/2024,b"))[0] == date(2024, 2, 1)
    assert dates(table("1/2/24,a", "3/25/24,,surgery"))[0] == date(2024, 1, 2)
    with pytest.raises(GliomaError, match=r"line 2.*2024-01-02 or 2024-02-01"):
        table("01/02/2024,a", "05/06/2024,b")
    with pytest.raises(GliomaError, match=r"line 3.*another order"):
        table("25/03/2024,a", "03/26/2024,b")


def test_other_titles_and_paths_from_the_tables_folder(table, tmp_path):
    read = table(
        "2024-01-01;scans\\a;s.nii;4,5;Worse", header="Scan Date;Folder;Segmentation;Steroids (mg);Clinical status"
    )
    (visit,) = read.visits
    assert (visit.folder, visit.seg, visit.stated.clinical) == (tmp_path / "scans/a", tmp_path / "s.nii", "worse")
    assert steroids(read) == [4.5]


@pytest.mark.parametrize(
    ("title", "cell", "mg"),
    [
        *(("Dex (mg)", "4", 4), ("Dexamethasone dose (mg/day)", "2 mg BID", 4), ("Dex (mg BID)", "2", 4)),
        *(("Steroids (mg prednisolone)", "20", 3), ("Prednisone", "dex 2", 2), ("Steroids (y/n)", "1", "more")),
    ],
)
def test_a_unit_in_the_title_is_read(table, title, cell, mg):
    assert steroids(table(f"2024-01-01,a,{cell}", header=f"date,folder,{title}")) == [pytest.approx(mg)]


@pytest.mark.parametrize("title", ["Steroids (mg/kg)", "Dex (mg/week)", "Steroids (µg)", "Steroid days", "Dex (%)"])
def test_a_unit_that_is_not_understood_is_refused(table, title):
    with pytest.raises(GliomaError, match="is not understood"):
        steroids(table("2024-01-01,a,4", header=f"date,folder,{title}"))


def test_every_column_is_said_to_be_used_or_not(table):
    header = "date,folder,Clinical (better/stable/worse),Age,Second-line therapy,Comment,Empty"
    (visit,) = table("2024-01-01,a,worse,61,CCNU,radiation necrosis?,", header=header).visits
    assert (visit.stated.clinical, visit.stated.note) == ("worse", "radiation necrosis?")
    assert table.whole.columns == (
        "Columns used: date, folder, Clinical (better/stable/worse) (as clinical), Comment (as note)."
        " Not used: Age, Second-line therapy."
    )
    (warning,) = table.whole.warnings
    assert "'Second-line therapy' is not understood" in warning.message


def test_a_workbook_is_said_to_be_one(tmp_path):
    with zipfile.ZipFile(tmp_path / "visits.xlsx", "w") as workbook:
        workbook.writestr("xl/workbook.xml", "date,folder")
    with pytest.raises(GliomaError, match=r"is a workbook, such as Excel's \.xlsx"):
        read_visits(tmp_path / "visits.xlsx")


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        *(
            ("0", 0),
            ("4 mg", 4),
            ("4E+00", 4),
            ("Dexamethasone 2.5mg/day", 2.5),
            ("20 mg prednisone", 3),
            ("None", "none"),
        ),
        *(("4 mg BID", 8), ("4mg b.i.d.", 8), ("2 x 4 mg", 8), ("dex 4 mg po q6h", 16), ("4 mg twice daily", 8)),
        *(("tapering", "less"), ("Stable", "same"), ("increased", "more"), ("", None), ("-", None)),
    ],
)
def test_steroids_are_doses_or_words(text, meaning):
    assert parse_steroids(text) == pytest.approx(meaning)


def test_yes_is_more_steroids_only_after_none(table):
    rows = [f"2024-0{month}-01,a,,{word}" for month, word in enumerate(("no", "yes", "", "Yes"), 1)]
    assert steroids(table(*rows)) == ["none", "more", None, "same"]


def test_events_in_any_order_with_or_without_a_folder(table):
    read = table("2024-03-15,,RT end", "2024-01-02,a,pre-op", "2024-01-05,b,Resection", "2024-02-01,NA,RT+TMZ start")
    assert [visit.folder.name for visit in read.visits] == ["a", "b"]
    assert (list(map(str, read.history.events)), read.warnings) == (
        ["surgery on 2024-01-05", "radiotherapy from 2024-02-01 until 2024-03-15", "temozolomide from 2024-02-01"],
        [],
    )
    lone = table("2024-01-02,a", "2024-03-15,,radiotherapy")
    assert (lone.history.events, lone.warnings[0].code) == (
        (Event(EventKind.RADIOTHERAPY, None, date(2024, 3, 15)),),
        "radiotherapy-end",
    )
    unfinished = table("2024-01-02,a", "2024-02-01,,radiotherapy start")
    assert (unfinished.history.events[0].end, unfinished.warnings[0].code) == (date(2024, 3, 14), "radiotherapy-end")
    repeated = table("2024-01-02,a,Avastin", "2024-02-02,b,bevacizumab", "2024-03-01,,stop bev; drug: AB-12 start")
    assert list(map(str, repeated.history.events)) == [
        "bevacizumab from 2024-01-02 until 2024-03-01",
        "AB-12 from 2024-03-01",
    ]
    switch = table("2024-01-02,a,TMZ start", "2024-03-01,,bevacizumab + TMZ stop")
    assert [warning.code for warning in switch.warnings] == ["drug-start"]
    with pytest.raises(GliomaError, match="write the event progression"):
        table("2024-01-02,a", "2024-03-01,,follow-up,,worse")
    with pytest.raises(GliomaError, match="ends on 2024-02-12, before it starts on 2024-03-25"):
        table("2024-01-02,a", "2024-03-25,,radiotherapy start", "2024-02-12,,radiotherapy end")


AT_ONCE = {"Surgery": EventKind.SURGERY, "re-resection": EventKind.SURGERY, "biopsy": EventKind.BIOPSY}
COURSES = {"RT": "", "radiation": "", "TMZ": "temozolomide", "Avastin": "bevacizumab", "regorafenib": "regorafenib"}
SIDES = {"start": "start", "began": "start", "end": "end", "stopped": "end"}
OTHER_WORDS = "no not pre post before after planned declined refused necrosis site cavity ? (?) if scar held 2023 vs"


@st.composite
def event_cells(draw):
    """A cell, and what it says."""
    if draw(st.booleans()):
        word = draw(st.sampled_from(sorted(AT_ONCE)))
        return word, [Mention(AT_ONCE[word])]
    words, side = (
        draw(st.lists(st.sampled_from(sorted(COURSES)), min_size=1, max_size=3)),
        draw(st.sampled_from(sorted(SIDES))),
    )
    listed = draw(st.sampled_from(["+", " + ", "/", " and ", ", ", " & "])).join(words)
    said = [
        Mention(EventKind.DRUG if COURSES[word] else EventKind.RADIOTHERAPY, SIDES[side], COURSES[word])
        for word in words
    ]
    return draw(st.sampled_from([f"{listed} {side}", f"{side} of {listed}", f"{side} {listed}"])), said


@given(st.lists(event_cells(), min_size=1, max_size=3), st.sampled_from([str, str.upper, str.lower]))
def test_an_event_cell_is_read_as_it_says(cells, case):
    assert parse_events(case("; ".join(text for text, _ in cells))).mentions == [
        each for _, said in cells for each in said
    ]


@given(event_cells(), st.sampled_from(OTHER_WORDS.split()), st.sampled_from([" ", "-", ", ", "; "]), st.data())
def test_an_event_cell_with_any_other_word_is_refused_with_the_vocabulary(cell, word, between, data):
    words = cell[0].split(" ")
    at = data.draw(st.integers(0, len(words)))
    with pytest.raises(GliomaError, match=r"surgery, biopsy, radiotherapy start.*under note"):
        parse_events(between.join(filter(None, (" ".join(words[:at]), word, " ".join(words[at:])))))


def test_a_trial_is_split_by_patient_each_with_one_diagnosis_and_the_readers_word(table):
    header = "Patient ID,date,folder,diagnosis,event,targets,override,override_reason"
    table(
        'P1,2024-01-01,a,"Astrocytoma, IDH-mutant, grade 3",,"1, F2"',
        "P2,2024-01-01,b,GBM",
        "p1,2024-03-01,c,,,,PD,perfusion",
        "P2,2024-03-01,d",
        "P2,2024-03-01,,,new baseline",
        header=header,
    )
    first, second = table.whole.patients
    assert [(each.patient, each.history.diagnosis) for each in (first, second)] == [
        ("P1", "grade-3"),
        ("P2", "glioblastoma"),
    ]
    assert [(each.stated.chosen_targets, each.stated.override) for each in (*first.visits, *second.visits)] == [
        *((("1", "F2"), None), ((), Category.PROGRESSIVE), ((), None), ((), Category.BASELINE))
    ]
    for line, message in {
        ",2024-02-01,c": "name the patient in every row",
        "P1,2024-02-01,b": "a visit of P1 too",
        "P1,2024-02-01,c,grade-2": "A row above has glioblastoma",
        "P1,2024-02-01,c,,,,PD": "needs its reason",
        "P1,2024-02-01,c,,,,PD?,unsure": "Write one of complete response",
        "P1,2024-02-01,c,,,1.3": "lesions' numbers",
        "P1,2024-02-01,,,new baseline": "No visit has this date",
    }.items():
        with pytest.raises(GliomaError, match=message):
            table("P1,2024-01-01,a,GBM", "P2,2024-01-01,b", line, header=header)


@pytest.mark.parametrize(
    "text", ["GBM?", "not glioblastoma", "IDH-wildtype grade 2", "IDH-mutant glioblastoma", "grade 4"]
)
def test_a_diagnosis_that_is_none_of_the_three_is_refused(text):
    assert parse_diagnosis("Glioblastoma, IDH-wildtype (CNS WHO grade 4)") is Diagnosis.GLIOBLASTOMA
    with pytest.raises(GliomaError, match="grade-3 or grade-2"):
        parse_diagnosis(text)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("2024-02-01,,sugery", "event is 'sugery'"),
        ("2024-02-01,b,post-op", "event's own date"),
        (",,surgery", "needs its date"),
        ("2024-02-01,", "Give the visit's folder"),
        ("2024-02-01,b,,2 x 4 mg BID", "daily dose"),
        ("2024-02-01,b,,4 mg/kg", "daily dose"),
        ("2024-02-01,b,radiation necrosis?", "under note"),
        ("2024-02-01,b,not operated", "under note"),
        ("2024-02-01,,RT+TMZ", "starts or ends"),
        ("2024-02-01,,TMZ start + RT", "starts or ends"),
        ("2024-02-01,b,,,↓", "better, stable or worse"),
        ("2024-02-01,b,,,KPS 70", "better, stable or worse"),
    ],
)
def test_a_cell_that_could_be_misread_is_refused_with_its_line(table, line, message):
    with pytest.raises(GliomaError, match=f"line 3: .*{message}"):
        steroids(table("2024-01-01,a", line))


@pytest.mark.parametrize(
    ("other", "difference"),
    [
        ({"PatientID": "B"}, "patient IDs"),
        ({"PatientID": "A", "PatientBirthDate": "19710101"}, "birth dates"),
        ({"PatientName": "Second^Phantom"}, "patient names"),
        ({"PatientID": "a ", "PatientName": "Renamed^Phantom", "PatientBirthDate": "19000101"}, ""),
        ({"PatientName": "FIRST^PHANTOM^^"}, ""),
        ({}, ""),
    ],
)
def test_what_tells_two_patients_apart(other, difference):
    first = Exam.of({"PatientID": "A", "PatientName": "First^Phantom", "PatientBirthDate": "19700101"})
    assert first.patient_difference(Exam.of(other)) == difference
    assert "first" not in repr(first).lower()


def test_studies_of_one_day_are_ordered_by_their_time():
    morning, evening, untimed = (Exam.of({"StudyDate": "20240101", "StudyTime": at}) for at in ("0930", "181500.5", ""))
    assert evening.is_after(morning)
    assert not (morning.is_after(evening) or evening.is_after(untimed) or evening.is_after(Exam()))


def test_a_few_visits_use_what_all_share_and_many_do_not_wait_for_one():
    full, poor = ("t1", "t1c", "t2", "flair"), ("t1c", "flair")
    assert shared_contrasts([full, full, poor]) == poor
    assert shared_contrasts([full] * 9 + [poor]) == full
    assert shared_contrasts([full] * 6 + [poor] * 4) == poor
