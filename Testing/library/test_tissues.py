import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

from GliomaLib.anatomy.tissue_maps import TissueMaps
from GliomaLib.core.roles import TUMOUR_ROLES, Role
from GliomaLib.errors import GliomaError
from GliomaLib.growth.models import METHODS
from GliomaLib.imaging.cases import find_scans, read_scans
from GliomaLib.imaging.label_files import read_labels, write_labels
from GliomaLib.measures.overlap import dice
from GliomaLib.workflows.growing import GrowthInputs, prepare_patient
from support.data import DATA, check_case
from support.shapes import centred_grid, ellipsoid, reordered, same_voxels, tumour

GRID = centred_grid(40)
SHELLS = ellipsoid(GRID, 18).astype(np.uint8) + ellipsoid(GRID, 15) + ellipsoid(GRID, (7, 14, 9))
MAPS = {name: GRID.image((value == SHELLS).astype(np.float32)) for name, value in (("gm", 2), ("wm", 3), ("csf", 1))}


def test_every_form_of_tissue_file_gives_the_same_growth(glioma, tmp_path):
    write_labels(tumour(GRID, ellipsoid(GRID, 4)), tmp_path / "tumour.nii")
    for name, image in MAPS.items():
        sitk.WriteImage(image, tmp_path / f"{name}.nii")
        sitk.WriteImage(reordered(sitk.Cast(image * 255, sitk.sitkUInt8)), tmp_path / f"{name}8.nii")
    sitk.WriteImage(sitk.JoinSeries([*MAPS.values(), MAPS["csf"] * 0]), tmp_path / "4d.nii")
    sitk.WriteImage(GRID.image(SHELLS), tmp_path / "labels.nii")
    forms = [[part for name in MAPS for part in (f"--{name}", tmp_path / f"{name}{bits}.nii")] for bits in ("", "8")]
    forms += [["--tissues", tmp_path / "4d.nii", "--tissue-order", "gm,wm,csf"]]
    forms += [["--tissues", tmp_path / "labels.nii", "--tissue-order", "csf,gm,wm"]]
    common = [
        "grow",
        "--tumour",
        tmp_path / "tumour.nii",
        "--method",
        "gw",
        "--voxels",
        3000,
        "--out",
        tmp_path / "out.nii",
    ]
    results = []
    for form in forms:
        glioma(*common, *form)
        results.append(read_labels(tmp_path / "out.nii"))
    assert all(same_voxels(results[0], other) for other in results)
    assert (results[0].mask(Role.ADDED) & (SHELLS == 3)).sum() > 2900
    assert "State the order" in glioma(*common, "--tissues", tmp_path / "labels.nii", code=2).err


def test_untidy_maps_are_renormalised_holes_are_filled_and_one_may_be_empty():
    hole = GRID.image(~ellipsoid(GRID, 3))
    maps = TissueMaps.from_probabilities(
        {
            "gm": MAPS["gm"] + MAPS["wm"] * sitk.Cast(hole, sitk.sitkFloat32),
            "wm": MAPS["wm"] * sitk.Cast(hole, sitk.sitkFloat32),
            "csf": MAPS["csf"] * 0,
        }
    )
    assert (GRID.sample(maps.gm) + GRID.sample(maps.wm)).max() == 1
    assert np.array_equal(GRID.sample_labels(maps.brain), SHELLS >= 2)


def test_scans_and_repeats_are_not_tissue_maps(phantom):
    with pytest.raises(GliomaError, match="grey matter map is not a probability"):
        TissueMaps.from_probabilities({**MAPS, "gm": phantom.scans["t1"]})
    with pytest.raises(GliomaError, match="same volume"):
        TissueMaps.from_probabilities({**MAPS, "gm": MAPS["wm"]})


def test_maps_estimated_from_a_t1_match_the_phantoms_and_see_no_csf_in_the_tumour(phantom):
    maps = prepare_patient(GrowthInputs(phantom.truth, {"t1": phantom.scans["t1"]})).tissues
    grid, lesion = phantom.truth.grid, phantom.truth.mask(*TUMOUR_ROLES)
    for name in ("gm", "wm"):
        assert (
            dice(
                (grid.sample(getattr(maps, name)) > 0.5) & ~lesion, (grid.sample(phantom.tissues[name]) > 0.5) & ~lesion
            )
            > 0.8
        )
    assert grid.sample(maps.csf)[lesion].max() == 0


def test_a_t1_of_low_contrast_under_a_generous_mask_still_gives_cortex_and_ventricles():
    case = check_case("BraTS-SSA-00049-000")
    scans, labels = read_scans(find_scans(case)), read_labels(case / "seg.nii.gz", {Role.WHOLE: (1, 2, 3)})
    patient = prepare_patient(GrowthInputs(labels, scans))
    study, maps = patient.study, patient.tissues
    lesion = labels.on(study.grid).mask(*Role)
    gm, wm, csf = (study.grid.sample(image) for image in (maps.gm, maps.wm, maps.csf))
    # The T2 has no say in grey against white, so it is a witness: its darkest tissue is white, and the next grey.
    t2, healthy = study.channels["t2"], ndimage.binary_erosion(study.brain, iterations=4) & ~lesion
    darkest, dark, middle, bright = np.percentile(t2[healthy], [5, 30, 55, 80])
    assert (wm > gm)[healthy & (t2 > darkest) & (t2 < dark)].mean() > 0.7
    assert (gm > wm)[healthy & (t2 > middle) & (t2 < bright)].mean() > 0.6
    deep = ndimage.binary_erosion(study.brain, iterations=20) & ~lesion
    ventricles = deep & (study.channels["flair"] < 0.5 * np.median(study.channels["flair"][deep]))
    assert ventricles.sum() > 2000
    assert (csf[ventricles] > 0.5).mean() > 0.9


def test_a_real_tumour_grows_in_the_sri24_maps(glioma, tmp_path):
    maps = [part for name in MAPS for part in (f"--{name}", DATA / "sri24" / f"{name}.nii.gz")]
    common = [
        "grow",
        "--tumour",
        check_case() / "seg.nii.gz",
        *maps,
        "--voxels",
        30_000,
        "--out",
        tmp_path / "out.nii.gz",
    ]
    assert "nothing says what" in glioma(*common, code=2).err
    shown = glioma(*common, "--tumour-labels", "1,4", "--oedema-labels", 2, "--comparison", tmp_path / "models.png").out
    assert read_labels(tmp_path / "out.nii.gz").mask(Role.ADDED).sum() == 30_000
    assert all(f"\n{method}" in shown.lower() for method in METHODS)
