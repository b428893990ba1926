import numpy as np
import pytest
import SimpleITK as sitk

from GliomaLib.core.roles import Role
from GliomaLib.errors import GliomaError
from GliomaLib.imaging.cases import find_scans, read_scans
from GliomaLib.imaging.label_files import read_labels, write_labels
from GliomaLib.imaging.tables import read_table
from GliomaLib.simulation.phantom import make_phantom
from GliomaLib.workflows.comparing import compare_visits
from GliomaLib.workflows.growth_pairs import read_pairs
from GliomaLib.workflows.segmenting import segment
from GliomaLib.workflows.visits import Visit
from support.clinic import moved_copies, movement
from support.data import check_case


@pytest.mark.parametrize("how", ["header", "resampled"])
def test_a_study_against_a_moved_copy_shows_under_3_percent_change(real_scans, real_labels, how):
    """A resampled copy keeps its labels here. Segmented anew, it can change by more: see docs/measurements.md."""
    moved = movement(np.random.default_rng(0), real_labels.grid.centre(), mm=6, degrees=6)
    labels = real_labels.on(real_labels.grid, moved) if how == "resampled" else None
    scans = moved_copies(real_scans, moved)[how]
    later = Visit(scans, labels or segment(scans).labels())
    comparison = compare_visits(Visit(real_scans, real_labels), later)
    for change in (comparison.size.product, *comparison.size.volumes.values()):
        assert abs(change.percent) < 3
    assert comparison.changes.mask(Role.GREW).sum() < 0.03 * comparison.changes.mask(Role.KEPT).sum()


def test_another_patient_is_refused(real_scans, real_labels):
    other = read_scans(find_scans(check_case("BraTS2021_00006")))
    with pytest.raises(GliomaError, match="same head"):
        compare_visits(Visit(real_scans, real_labels), Visit(other, real_labels))


def test_the_command_compares_withholds_the_category_and_builds_a_training_table(glioma, phantom_folder, tmp_path):
    later, out = make_phantom(radius=19), tmp_path / "out"
    for name, image in later.scans.items():
        image.SetOrigin(np.add(image.GetOrigin(), (30, -20, 10)).tolist())
        sitk.WriteImage(image, tmp_path / f"{name}.nii")
    first = glioma("compare", phantom_folder, tmp_path, "--out", out).out
    assert "withheld" in first
    assert (
        "range"
        not in first + (out / "report.html").read_text(encoding="utf-8").partition("</style>")[2].split("<table>")[1]
    )
    change = read_labels(out / "change.nii.gz")
    assert change.mask(Role.GREW).sum() > 50 * change.mask(Role.SHRANK).sum()

    segs = ["--earlier-seg", out / "earlier_seg.nii.gz", "--later-seg", out / "later_seg.nii.gz"]
    second = glioma(
        "compare",
        phantom_folder,
        tmp_path,
        *segs,
        "--confirmed",
        "--score-growth",
        "--add-to",
        tmp_path / "pairs.csv",
        "--patient",
        "=A 1",
        "--out",
        out,
    ).out
    rows = {row.text("measure"): row for row in read_table(out / "change.csv", ["measure"])}
    assert float(rows["Core (mL)"].text("change").rstrip("%")) == pytest.approx(
        100 * (change.mask(Role.GREW, Role.KEPT).sum() / change.mask(Role.SHRANK, Role.KEPT).sum() - 1), abs=1
    )
    assert second.count("progression range") == 2
    assert len(read_table(out / "growth.csv", ["model"])) == 5
    (pair,) = read_pairs(tmp_path / "pairs.csv")
    assert (pair.patient_id, pair.new_voxels.sum()) == ("=A 1", change.mask(Role.GREW).sum())
    assert {"tissues", "t1", "t2"} <= pair.patient.inputs


def test_an_edited_segmentation_is_not_overwritten_and_each_map_keeps_its_own_names(
    glioma, phantom, phantom_folder, tmp_path
):
    write_labels(phantom.truth, tmp_path / "earlier_seg.nii.gz")
    both = ["compare", phantom_folder, phantom_folder, "--confirmed", "--out", tmp_path]
    assert "may hold your edits" in glioma(*both, code=2).err

    sitk.WriteImage(sitk.ChangeLabel(phantom.truth.image, {1: 2, 2: 4, 3: 1}), tmp_path / "brats.nii")
    both += ["--earlier-seg", tmp_path / "earlier_seg.nii.gz", "--later-seg", tmp_path / "brats.nii"]
    both += ["--necrosis-labels", 1, "--oedema-labels", 2, "--enhancing-labels"]
    assert "value 4, which is not named" in glioma(*both, 3, code=2).err
    assert glioma(*both, 4).out.count("stable range") == 2


def test_a_marked_cavity_is_no_tumour(phantom):
    cavity = phantom.truth.grid.image(phantom.truth.mask(Role.NECROSIS))
    size = compare_visits(
        Visit(phantom.scans, phantom.truth), Visit(phantom.scans, phantom.truth.with_cavity(cavity))
    ).size
    assert (size.volumes["necrosis"].later, size.volumes["enhancing"].percent) == (0, pytest.approx(0, abs=1e-6))
