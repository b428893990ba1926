"""Raw clinical studies, simulated from clean ones: thick slices, movement, bias, a skull, and DICOM files."""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from GliomaLib.anatomy.midline import find_midline
from GliomaLib.core.filters import bounding_box, fill_holes, gaussian
from GliomaLib.core.grids import Grid
from GliomaLib.core.registration import matrix_of
from GliomaLib.simulation.augmentation import smooth_field, warped, with_bias, with_noise

THICKNESS = {"t1": 3, "t1c": 3, "t2": 5, "flair": 5}
# Outward from the brain: where each layer ends in mm, and its brightness against the brain's in T1, T1C, T2 and FLAIR.
_LAYERS = (
    (1.5, (0.35, 0.6, 1.7, 0.35)),  # CSF and dura
    (4.0, (0.1, 0.1, 0.08, 0.08)),  # Inner table
    (6.0, (0.7, 0.7, 0.5, 0.45)),  # Marrow
    (8.0, (0.1, 0.1, 0.08, 0.08)),  # Outer table
    (12.0, (1.9, 1.8, 1.4, 1.5)),  # Fat
    (14.0, (0.8, 0.9, 0.6, 0.7)),  # Skin
)


def with_skull(scans, random):
    """Skull, scalp, a neck and noisy air around stripped 1 mm scans that share a grid."""
    grid = Grid.of(next(iter(scans.values()))).canonical()
    box = bounding_box(grid.sample(next(iter(scans.values()))) != 0)
    grid = grid.crop(
        tuple(slice(part.start - below, part.stop + 24) for part, below in zip(box, (50, 24, 24), strict=True))
    )
    arrays = {name: grid.sample(image) for name, image in scans.items()}
    brain = fill_holes(np.any([array != 0 for array in arrays.values()], axis=0))
    depth = ndimage.distance_transform_edt(~(brain | (gaussian(brain, 3) > 0.5))) / (
        1 + 0.12 * smooth_field(grid.shape, random).clip(-2, 2)
    )
    z, y, x = np.indices(grid.shape, sparse=True)
    neck = (z < 0.45 * grid.shape[0]) & (
        np.hypot((y / grid.shape[1] - 0.47) / 0.38, (x / grid.shape[2] - 0.5) / 0.3) < 1
    )
    muscle = neck * (0.75 + 0.25 * smooth_field(grid.shape, random, knots=30)).clip(0.1)
    heads = {}
    for name, array in arrays.items():
        level, column = np.median(array[brain]), list(THICKNESS).index(name)
        outside = np.select([depth <= end for end, _ in _LAYERS], [levels[column] for _, levels in _LAYERS], muscle)
        outside = gaussian(outside, 0.6) + np.abs(random.normal(0, 0.03, grid.shape))
        heads[name] = grid.image(np.where(brain, array, level * outside).astype(np.float32))
    return heads


def movement(random, centre, mm=5, degrees=4):
    return sitk.Euler3DTransform(
        list(centre), *np.radians(random.uniform(-degrees, degrees, 3)), random.uniform(-mm, mm, 3).tolist()
    )


def moved_copies(scans, transform):
    grid = Grid.of(next(iter(scans.values())))
    return {
        "header": {name: grid.moved(matrix_of(transform)).image(grid.sample(image)) for name, image in scans.items()},
        "resampled": {name: grid.image(grid.sample(image, transform=transform)) for name, image in scans.items()},
    }


def acquired(image, thickness, transform, random=None):
    """Axial slabs of a 1 mm scan. `transform` takes the new image's points to the old one's."""
    grid = Grid.of(image).canonical()
    grid = grid.crop((slice(-10, grid.shape[0] + 10), slice(0, grid.shape[1]), slice(0, grid.shape[2])))
    array = grid.sample(image, transform=transform)
    array = array if random is None else with_noise(with_bias(array, 0.08, random), 0.02, random)
    return sitk.BinShrink(grid.image(array), [1, 1, thickness])


def clinical_study(scans, seed, skull=False, mm=5, degrees=4):
    """The degraded scans, and for each the transform from its points to the clean study's."""
    random = np.random.default_rng(seed)
    centre = Grid.of(next(iter(scans.values()))).centre()
    scans = with_skull(scans, random) if skull else scans
    moves = {name: movement(random, centre, mm, degrees) for name in scans}
    return {name: acquired(image, THICKNESS[name], moves[name], random) for name, image in scans.items()}, moves


def tumour_free(study, tumour, seed):
    """The healthier hemisphere and its mirror image, slightly warped, with bias and noise; and mL of tumour left."""
    random, grid = np.random.default_rng(seed), study.grid
    midline = find_midline(study.image("t1"))
    distance = midline.distances(grid)
    healthy = distance * (1 if distance[tumour].mean() < 0 else -1) >= 0
    reflection = sitk.AffineTransform(
        (np.eye(3) - 2 * np.outer(midline.normal, midline.normal)).ravel().tolist(),
        (2 * midline.offset * midline.normal).tolist(),
    )
    arrays = [
        np.where(healthy, array, grid.sample_labels(grid.image(array), reflection)) for array in study.channels.values()
    ]
    arrays = [with_noise(with_bias(array, 0.06, random), 0.03, random) for array in warped(arrays, 1.5, random)]
    return {name: grid.image(array) for name, array in zip(study.channels, arrays, strict=True)}, (
        tumour & healthy
    ).sum() / 1000


SERIES_TAGS = {
    "t1": {"SeriesDescription": "AX 3D", "ScanningSequence": "GR", "RepetitionTime": 8, "EchoTime": 3},
    "t1c": {
        "SeriesDescription": "AX 3D",
        "ScanningSequence": "GR",
        "RepetitionTime": 8,
        "EchoTime": 3,
        "ContrastBolusAgent": "Gadobutrol",
    },
    "t2": {"SeriesDescription": "t2_tse_tra", "ScanningSequence": "SE", "RepetitionTime": 4500, "EchoTime": 100},
    "flair": {
        "SeriesDescription": "t2_tirm_tra",
        "ScanningSequence": ["SE", "IR"],
        "RepetitionTime": 9000,
        "EchoTime": 90,
        "InversionTime": 2500,
    },
}


def write_series(image, folder, study="1.2.826.0.1.3680043.8.498.1", **tags):
    """One file a slice, under names that say nothing about their order."""
    from pydicom import Dataset, uid
    from pydicom.dataset import FileMetaDataset
    from pydicom.valuerep import DSfloat

    def decimals(values):
        return [DSfloat(float(value), auto_format=True) for value in values]

    folder.mkdir(parents=True, exist_ok=True)
    grid, series, files = Grid.of(image), uid.generate_uid(), []
    for index, pixels in enumerate(np.rint(sitk.GetArrayViewFromImage(image)).astype(np.int16)):
        dataset = Dataset()
        dataset.file_meta = FileMetaDataset()
        dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        dataset.update(
            {
                "SOPClassUID": uid.MRImageStorage,
                "SOPInstanceUID": uid.generate_uid(),
                "StudyInstanceUID": study,
                "SeriesInstanceUID": series,
                "FrameOfReferenceUID": f"{study}.1",
                "PatientName": "Synthetic^Phantom",
                "PatientID": "PHANTOM-0001",
                "Modality": "MR",
                "InstanceNumber": index + 1,
                "ImagePositionPatient": decimals(grid.points(np.array([index, 0, 0]))),
                "ImageOrientationPatient": decimals(grid.direction[:, :2].T.ravel()),
                "PixelSpacing": decimals(grid.spacing[1::-1]),
                "SliceThickness": decimals(grid.spacing)[2],
                **tags,
            }
        )
        dataset.set_pixel_data(pixels, "MONOCHROME2", 16, generate_instance_uid=False)
        files.append(folder / f"IM{dataset.SOPInstanceUID[-12:]}")
        dataset.save_as(files[-1], enforce_file_format=True)
    return files


def write_study(scans, folder, **tags):
    for number, (name, image) in enumerate(scans.items()):
        write_series(image, folder / f"SE{number}", **{**SERIES_TAGS[name], **tags})
    return folder
