"""A labelled case in ordinary forms that are easy to misread. Each docstring gives the right result."""

import shutil

import nibabel as nib
import numpy as np
import pydicom
import SimpleITK as sitk
from nibabel import orientations
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset

CONTRASTS = ("t1", "t1c", "t2", "flair")
TIMING = {
    "t1": {"ScanningSequence": "GR", "RepetitionTime": 8, "EchoTime": 3},
    "t1c": {"ScanningSequence": "GR", "RepetitionTime": 8, "EchoTime": 3, "ContrastBolusAgent": "Gadobutrol"},
    "t2": {"ScanningSequence": "SE", "RepetitionTime": 4500, "EchoTime": 100},
    "flair": {"ScanningSequence": ["SE", "IR"], "RepetitionTime": 9000, "EchoTime": 90, "InversionTime": 2500},
}
DESCRIPTIONS = {"t1": "AX T1", "t1c": "AX T1 +C", "t2": "AX T2", "flair": "AX FLAIR"}


def read_case(folder):
    return {name: sitk.ReadImage(folder / f"{name}.nii.gz") for name in CONTRASTS}, sitk.ReadImage(
        folder / "seg.nii.gz"
    )


def thick(image, slices=3):
    return sitk.BinShrink(sitk.Cast(image, sitk.sitkFloat32), [1, 1, slices])


def item(**values):
    dataset = Dataset()
    dataset.update(values)
    return [dataset]


def decimals(values):
    return [f"{value:.5f}" for value in values]


def save_dicom(path, pixels, kind, **tags):
    common = {"StudyInstanceUID": "1.2.826.0.1.3680043.8.498.1", "FrameOfReferenceUID": "1.2.826.0.1.3680043.8.498.2"}
    common |= {"Modality": "MR", "PatientID": "CASE-1", "PatientName": "Test^Case", "StudyDate": "20240115"}
    common |= {"ImageType": ["ORIGINAL", "PRIMARY", "M"], "SOPClassUID": kind, "SOPInstanceUID": uid.generate_uid()}
    (dataset,) = item(**common | tags)
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    dataset.set_pixel_data(np.rint(pixels).astype(np.int16), "MONOCHROME2", 16, generate_instance_uid=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)


def in_plane(image):
    return decimals(np.reshape(image.GetDirection(), (3, 3))[:, :2].T.ravel()), decimals(image.GetSpacing()[1::-1])


def write_series(image, folder, **tags):
    orientation, spacing = in_plane(image)
    common = {"SeriesInstanceUID": uid.generate_uid(), "ImageOrientationPatient": orientation, "PixelSpacing": spacing}
    common["SliceThickness"] = f"{image.GetSpacing()[2]:.3f}"
    for index, pixels in enumerate(sitk.GetArrayFromImage(image)):
        own = {
            "InstanceNumber": index + 1,
            "ImagePositionPatient": decimals(image.TransformIndexToPhysicalPoint((0, 0, index))),
        }
        save_dicom(folder / f"IM{uid.generate_uid()[-12:]}", pixels, uid.MRImageStorage, **common | own | tags)


def write_study(scans, folder, descriptions=DESCRIPTIONS, **tags):
    for number, name in enumerate(scans):
        own = {"SeriesDescription": descriptions[name], "SeriesNumber": number + 1}
        write_series(thick(scans[name]), folder / f"SE{number}", **TIMING[name] | own | tags)


def write_nifti(scans, folder, pattern="{}.nii", names=None):
    folder.mkdir(parents=True, exist_ok=True)
    for name, image in scans.items():
        sitk.WriteImage(image, folder / pattern.format((names or {}).get(name, name)))


def rewrite_headers(folder, change):
    """`change(image, is_truth)` gives the voxels, the qform and the sform, each form with its code."""
    for path in [*folder.iterdir(), folder.parent / "truth.nii"]:
        voxels, qform, sform = change(nib.load(path, mmap=False), path.parent != folder)
        image = nib.Nifti1Image(np.asanyarray(voxels), sform[0])
        image.set_qform(*qform)
        image.set_sform(*sform)
        nib.save(image, path)


def skewed_sform(scans, folder, order="PSR", degrees=0, skew=0.002):
    """Sagittal, with axes 0.1 degree from perpendicular. As the clean case."""

    def change(image, is_truth):
        turn = orientations.ornt_transform(orientations.io_orientation(image.affine), orientations.axcodes2ornt(order))
        image = image.as_reoriented(turn)
        affine = nib.affines.from_matvec(nib.eulerangles.euler2mat(x=np.radians(degrees))) @ image.affine
        affine[:3, 1] += (0 if is_truth else skew) * affine[:3, 0]
        return image.dataobj, (affine, 1), (affine, 1)

    write_nifti(scans, folder)
    rewrite_headers(folder, change)


def moved_sform(scans, folder, code=2):
    """A registration tool moved the sform and left the qform. The result lies on its scan in every program."""
    move = nib.affines.from_matvec(nib.eulerangles.euler2mat(z=0.1, x=0.1), [8, -15, 12])
    write_nifti(scans, folder)
    rewrite_headers(folder, lambda image, _: (image.dataobj, (image.affine, 1), (move @ image.affine, code)))


def negative_slice_spacing(scans, folder):
    """The slice positions are right. As the clean case."""
    write_study(scans, folder, SpacingBetweenSlices=-3)


def enhanced_stacks(scans, folder, stacks=2, slopes=(1,)):
    """Enhanced multi-frame MR, stored in interleaved stacks, with measures per frame. As the clean case."""
    for name in ("t1c", "flair"):
        image = thick(scans[name])
        orientation, spacing = in_plane(image)
        order = [index for first in range(stacks) for index in range(first, image.GetDepth(), stacks)]
        slope = np.resize(slopes, len(order))
        frames = [
            item(
                PlanePositionSequence=item(
                    ImagePositionPatient=decimals(image.TransformIndexToPhysicalPoint((0, 0, index)))
                ),
                PixelMeasuresSequence=item(PixelSpacing=spacing, SliceThickness=3),
                PixelValueTransformationSequence=item(RescaleSlope=float(own), RescaleIntercept=0, RescaleType="US"),
            )[0]
            for index, own in zip(order, slope, strict=True)
        ]
        save_dicom(
            folder / f"{name}.dcm",
            sitk.GetArrayFromImage(image)[order] / slope[:, None, None],
            uid.EnhancedMRImageStorage,
            SeriesInstanceUID=uid.generate_uid(),
            SeriesDescription=DESCRIPTIONS[name],
            SharedFunctionalGroupsSequence=item(PlaneOrientationSequence=item(ImageOrientationPatient=orientation)),
            PerFrameFunctionalGroupsSequence=frames,
        )


def contrast_words(scans, folder, before="AX T1 W/O CONTRAST", after="T1 3D CompressedSENSE"):
    """As the clean case, from all four contrasts."""
    write_study(scans, folder, DESCRIPTIONS | {"t1": before, "t1c": after})


def routine_study(scans, folder, extras=None):
    """The four series among a routine protocol's others. As the clean case, with no option."""
    write_study(scans, folder)
    derived = {"ImageType": ["DERIVED", "SECONDARY", "MPR"]}
    extras = extras or [
        ("AAHead_Scout", "t1", TIMING["t1"] | {"RepetitionTime": 3.15, "EchoTime": 1.37}),
        ("TOF_3D_multi-slab", "t1", TIMING["t1"] | {"RepetitionTime": 22, "EchoTime": 3.6}),
        ("t2_swi3d_tra", "t2", {"ScanningSequence": "GR", "RepetitionTime": 28, "EchoTime": 20}),
        ("AX T1 +C_MPR_cor", "t1c", TIMING["t1c"] | derived),
        ("AX T1 +C_SUB", "t1c", TIMING["t1c"] | {"ImageType": ["DERIVED", "PRIMARY", "SUBTRACTION"]}),
    ]
    for number, (description, like, tags) in enumerate(extras, 10):
        noise = sitk.AdditiveGaussianNoise(thick(scans[like], 6), 300, seed=number)
        write_series(noise, folder / f"SE{number}", SeriesDescription=description, SeriesNumber=number, **tags)


def dual_echo(scans, folder):
    """Proton density and T2 in one series. As the clean case, from the long echo."""
    write_study(scans, folder)
    series = pydicom.dcmread(next((folder / "SE2").iterdir())).SeriesInstanceUID
    short = {"SeriesInstanceUID": series, "SeriesDescription": DESCRIPTIONS["t2"], "EchoTime": 12, "EchoNumbers": 1}
    write_series(thick(scans["t2"]) + thick(scans["flair"]), folder / "SE2", **TIMING["t2"] | short)


def stray_pictures(scans, folder):
    """A reference picture inside the T1C series, and one FLAIR file twice. As the clean case."""
    write_study(scans, folder)
    picture = pydicom.dcmread(next((folder / "SE1").iterdir()))
    picture.update(
        {"SOPInstanceUID": uid.generate_uid(), "InstanceNumber": 0, "ImageOrientationPatient": [0, 1, 0, 0, 0, -1]}
    )
    picture.ImageType = ["DERIVED", "SECONDARY", "LOCALIZER"]
    picture.save_as(folder / "SE1" / "IM0")
    shutil.copy(next((folder / "SE3").iterdir()), folder / "SE3" / "again")


def bids_session(scans, folder, session="pre"):
    """A BIDS session, whose name says nothing about contrast. As the clean case, from all four contrasts."""
    names = {"t1": "T1w", "t1c": "ce-gad_T1w", "t2": "T2w", "flair": "FLAIR"}
    write_nifti(scans, folder / "anat", f"sub-01_ses-{session}_{{}}.nii.gz", names)


def damaged_gzip(scans, folder):
    """One bit of FLAIR flipped in a copy, which `gzip -t` notices. Refused, naming the file; label maps too."""
    write_nifti(scans, folder, "{}.nii.gz")
    packed = bytearray((folder / "flair.nii.gz").read_bytes())
    packed[len(packed) // 2] ^= 16
    (folder / "flair.nii.gz").write_bytes(packed)


def write_form(form, case, out, **settings):
    """Returns the study's folder."""
    scans, truth = read_case(case)
    out.mkdir(parents=True)
    sitk.WriteImage(truth, out / "truth.nii")
    form(scans, out / "study", **settings)
    return out / "study"
