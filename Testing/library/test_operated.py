"""Whether a study is after surgery: the user says, and the answer travels with the result."""

import json
from dataclasses import replace

import pytest

import GliomaLib as api
from GliomaLib.core.provenance import Provenance
from GliomaLib.segmentation.labelled_cases import find_labelled_cases
from GliomaLib.workflows.cohort.reviewing import open_cohort
from GliomaLib.workflows.follow_up.preparing import prepare_visits
from GliomaLib.workflows.follow_up.store import Store
from GliomaLib.workflows.follow_up.visits import Visit
from GliomaLib.workflows.labelled_study import LabelledStudy
from support.cohorts import rows_in
from support.small_visits import small_visit, write_visit


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    scans, truth = small_visit(10)
    folder = write_visit(tmp_path_factory.mktemp("cases") / "a", {name: scans[name] for name in ("t1c", "flair")})
    api.read_labels(truth.image, necrosis=1, oedema=2, enhancing=3).save(folder / "seg.nii.gz")
    return folder


@pytest.mark.parametrize(("options", "stated"), [((), None), (("--operated",), True), (("--not-operated",), False)])
def test_the_label_map_keeps_the_answer(glioma, case, tmp_path, options, stated):
    printed = glioma("segment", case, *options, "--out", tmp_path / "seg.nii.gz").out
    assert json.loads(glioma("measure", tmp_path / "seg.nii.gz", "--json").out)["provenance"]["operated"] is stated
    assert ("; after surgery" in printed, "; not operated on" in printed) == (stated is True, stated is False)


def test_the_diagnosis_stays_with_the_label_map_and_a_batch_takes_it_from_its_table(glioma, case, tmp_path):
    printed = glioma("segment", case, "--diagnosis", "grade-3", "--out", tmp_path / "seg.nii.gz").out
    assert "IDH-mutant glioma, grade 3" in printed
    assert api.read_labels(tmp_path / "seg.nii.gz").provenance.diagnosis == "grade-3"
    (tmp_path / "cases.csv").write_text(f"case,folder,Diagnosis\na,{case},GBM\n")
    glioma("batch", tmp_path / "cases.csv", "--diagnosis", "grade-2", "--jobs", 1, "--out", tmp_path / "out")
    assert rows_in(tmp_path / "out/results.csv")["a"]["diagnosis"] == "glioblastoma"
    with pytest.raises(api.GliomaError, match="grade-3 or grade-2"):
        api.segment(case, diagnosis="meningioma")


def test_both_answers_and_a_word_for_one_are_refused(glioma, case, tmp_path):
    with pytest.raises(SystemExit):
        glioma("segment", case, "--operated", "--not-operated", "--out", tmp_path / "seg.nii.gz")
    with pytest.raises(api.GliomaError, match="True, False or None"):
        api.segment(case, operated="no")


def test_a_record_without_the_answer_has_none():
    stored = Provenance(checked=True).as_json()
    del stored["operated"], stored["checked_by"]
    assert Provenance.from_json(stored) == Provenance(checked=True)


def test_a_tables_column_wins_over_the_option_in_a_batch_and_its_review(glioma, case, tmp_path):
    table, out = tmp_path / "cases.csv", tmp_path / "out"
    table.write_text(f"case,folder,Operated\na,{case},Yes\nb,{case},\n")
    glioma("batch", table, "--not-operated", "--jobs", 1, "--out", out)
    assert [row["operated"] for row in rows_in(out / "results.csv").values()] == ["yes", "no"]
    assert [open_cohort(out).files(name).options.operated for name in "ab"] == [True, False]
    table.write_text(f"case,folder,Operated\na,{case},no\n")
    glioma("batch", table, "--jobs", 1, "--out", out)
    assert api.read_labels(out / "a_seg.nii.gz").provenance.operated is False


@pytest.mark.parametrize("cell", ["not operated", "biopsy", "2024-01-09", "2"])
def test_a_cell_that_is_not_yes_or_no_is_refused(glioma, case, tmp_path, cell):
    (tmp_path / "cases.csv").write_text(f"case,folder,operated\na,{case},{cell}\n")
    assert "Write yes or no" in glioma("batch", tmp_path / "cases.csv", "--out", tmp_path / "out", code=2).err


def test_labelled_cases_are_told_by_their_table(case, tmp_path):
    (tmp_path / "cases.csv").write_text("case,operated\na,TRUE\n")
    (found,) = find_labelled_cases(case.parent, table=tmp_path / "cases.csv", operated=False)
    assert found.load()[0].operated is True


def test_every_visit_from_an_operated_one_on_is_operated():
    scans, truth = small_visit(10)
    untold = replace(Visit.of(LabelledStudy({"flair": scans["flair"]}, truth), "a"), labels=None)
    visits = [untold, replace(untold, operated=True), untold]
    assert [each.labels.provenance.operated for each in prepare_visits(visits, [0, 0, 0], Store())] == [
        None,
        True,
        True,
    ]


def test_a_checked_map_is_kept_and_the_batch_says_that_its_answer_differs(glioma, case, tmp_path):
    out = tmp_path / "out"
    glioma("batch", case.parent, "--not-operated", "--jobs", 1, "--out", out)
    api.read_labels(out / "a_seg.nii.gz").checked_by("AB").save(out / "a_seg.nii.gz")
    glioma("batch", case.parent, "--operated", "--jobs", 1, "--out", out)
    row = rows_in(out / "results.csv")["a"]
    assert (row["operated"], row["checked"]) == ("no", "yes") and "operated-differs" in row["warnings"]


def test_a_table_of_visits_has_the_column_too(case, tmp_path):
    table = tmp_path / "visits.csv"
    again = write_visit(tmp_path / "b", {name: small_visit(10)[0][name] for name in ("t1c", "flair")}, shift=(1, 0, 0))
    table.write_text(f"date,folder,operated\n2024-01-05,{case},no\n2024-02-05,{again},yes\n")
    visits = api.follow(table).follow_up.visits
    assert [(each.labels.provenance.operated, each.given.after_surgery) for each in visits] == [
        (False, False),
        (True, True),
    ]
    table.write_text(f"date,folder,operated\n2024-01-05,{case},yes\n2024-02-05,{case},no\n")
    with pytest.raises(api.GliomaError, match=r"line 3: operated is 'no'\. There was surgery before"):
        api.follow(table)
