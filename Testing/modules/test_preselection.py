import SimpleITK as sitk

from support.clinic import SERIES_TAGS, write_series


def load(user, phantom_folder, names):
    volumes = [user.load(phantom_folder, "t1")["t1"] for _ in names]
    for volume, name in zip(volumes, names, strict=True):
        volume.SetName(name)
    return volumes


def preselected(user):
    return {contrast: volume.GetName() for contrast, volume in user.open("GliomaSegment").logic.scans().items()}


def test_a_routine_protocol_is_preselected_by_name(user, phantom_folder):
    wanted = {"t1": "2: AX T1 W/O CONTRAST", "t1c": "7: AX T1 +C", "flair": "3: AX FLAIR post-op"}
    load(user, phantom_folder, [*wanted.values(), "1: T1 Scout", "8: AX T1 +C_MPR_cor", "9: AX T1 +C_SUB"])
    assert preselected(user) == wanted


def test_dicom_volumes_are_preselected_by_their_tags_and_two_studies_are_not(user, host, phantom_folder, tmp_path):
    from GliomaSlicerLib.preselection import volumesByContrast

    files, image = host.dicom_files, sitk.Image(4, 4, 1, sitk.sitkInt16)
    volumes = load(user, phantom_folder, ["1: AX 3D", "2: AX 3D"])
    for volume, contrast in zip(volumes, ("t1c", "t1"), strict=True):
        (files[contrast],) = write_series(image, tmp_path, **SERIES_TAGS[contrast])
        volume.SetAttribute("DICOM.instanceUIDs", contrast)
    assert preselected(user) == {"t1c": "1: AX 3D", "t1": "2: AX 3D"}
    (files["t1"],) = write_series(image, tmp_path, study="1.2.3", **SERIES_TAGS["t1"])
    assert volumesByContrast() == {}
