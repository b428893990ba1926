import pytest
import SimpleITK as sitk

from support.clinic import SERIES_TAGS, write_series


def load(user, folder, names):
    volumes = []
    for number, name in enumerate(names):
        sitk.WriteImage(sitk.Image(4, 4, 4, sitk.sitkInt16), folder / f"{number}.nii")
        volumes.append(user.host.load_volume(folder / f"{number}.nii", name))
    return volumes


def preselected(user):
    return {contrast: volume.GetName() for contrast, volume in user.open("GliomaSegment").logic.scans().items()}


def test_a_routine_protocol_is_preselected_by_name(user, tmp_path):
    wanted = {"t1": "2: AX T1 W/O CONTRAST", "t1c": "7: AX T1 +C", "flair": "3: AX FLAIR post-op"}
    load(user, tmp_path, [*wanted.values(), "1: T1 Scout", "8: AX T1 +C_MPR_cor", "9: AX T1 +C_SUB"])
    assert preselected(user) == wanted


def test_dicom_volumes_are_preselected_by_their_tags_and_two_studies_are_not_mixed(user, host, tmp_path):
    files, image = host.dicom_files, sitk.Image(4, 4, 1, sitk.sitkInt16)
    volumes = load(user, tmp_path, ["1: AX 3D", "2: AX 3D"])
    for volume, contrast in zip(volumes, ("t1c", "t1"), strict=True):
        (files[contrast],) = write_series(image, tmp_path, **SERIES_TAGS[contrast])
        volume.SetAttribute("DICOM.instanceUIDs", contrast)
    assert preselected(user) == {"t1c": "1: AX 3D", "t1": "2: AX 3D"}
    (files["t1"],) = write_series(image, tmp_path, study="1.2.3", **SERIES_TAGS["t1"])
    assert preselected(user) == {"t1": "2: AX 3D"}


@pytest.mark.parametrize(
    ("files", "studies"),
    [
        ("a/t1 a/flair b/t1 b/flair", {"a": 2, "b": 2}),
        ("a/t1 b/t2 a/flair a/flair", {"a": 2, "b": 1, "a (2)": 1}),
        ("x/p1_t1 x/p1_flair x/p10_t1 x/p10_flair", {"p1": 2, "p10": 2}),
        ("x/001_t1 x/001_t2 x/002_t1 x/002_t2", {"001": 2, "002": 2}),
        ("x/ann_flair x/bob_flair", {"ann": 1, "bob": 1}),
        ("x/5_t1 x/6_t1 x/ax_flair x/sag_flair x/c1t1 x/brain_mask", {"x": 4}),
        ("p/T1/scan p/FLAIR/scan", {"p": 2}),
        ("p/2024-03-25/t1 p/20240601/t1 p/45000/t1", {"p · 2024-03-25": 1, "p · 2024-06-01": 1, "45000": 1}),
        ("sub-1/ses-a/anat/sub-1_T1w sub-1/ses-a/anat/sub-1_FLAIR", {"sub-1 ses-a": 2}),
        ("ann/baseline/t1 bob/baseline/t1", {"ann/baseline": 1, "bob/baseline": 1}),
    ],
)
def test_files_are_told_apart_into_studies(user, tmp_path, files, studies):
    from GliomaSlicerLib.studyMembers import scansOf, titlesOf

    paths = [tmp_path / f"{file}.nii" for file in files.split()]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        sitk.WriteImage(sitk.Image(4, 4, 4, sitk.sitkInt16), path)
    for path in paths:
        user.host.load_volume(path)
    found = user.open("GliomaSegment").logic.studies()
    assert [title.removeprefix(f"{tmp_path.name}/") for title in titlesOf(found)] == list(studies)
    assert [len(scansOf(study)) for study in found] == list(studies.values())
