"""The paper's pipeline as anyone would first write it with scikit-learn and SciPy: the speed baseline.

usage: plain_forest.py train CASE_DIR... MODEL | plain_forest.py run CASE_DIR MODEL OUT
"""

import sys

import joblib
import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from sklearn.ensemble import RandomForestClassifier


def features(case: str) -> tuple[np.ndarray, np.ndarray, sitk.Image]:
    images = [sitk.ReadImage(f"{case}/{name}.nii.gz") for name in ("t1", "t1c", "t2", "flair")]
    arrays = [sitk.GetArrayFromImage(image).astype(np.float32) for image in images]
    brain = sum(array != 0 for array in arrays) >= 3
    columns = []
    for array in arrays:
        valid = array != 0
        low, high = np.percentile(array[valid], [25, 75]).astype(np.float32)
        scaled = np.clip(600 + 200 * (array - low) / (high - low), 200, 1200) * valid
        share = np.maximum(ndimage.uniform_filter(valid.astype(np.float32), 3), 1e-3)
        columns += [
            scaled[brain],
            ndimage.minimum_filter(np.where(valid, scaled, 1200), 3)[brain],
            ndimage.maximum_filter(scaled, 3)[brain],
            (ndimage.uniform_filter(scaled, 3) / share)[brain],
        ]
    return np.stack(columns, axis=1), brain, images[1]


def train(cases: list[str], model: str) -> None:
    random = np.random.default_rng(0)
    samples, labels = [], []
    for case in cases:
        x, brain, _ = features(case)
        y = sitk.GetArrayFromImage(sitk.ReadImage(f"{case}/seg.nii.gz"))[brain] > 0
        for value, count in ((True, 6_000), (False, 44_000)):
            samples.append(x[random.choice(np.flatnonzero(y == value), count)])
            labels.append(np.full(count, value))
    forest = RandomForestClassifier(
        125, criterion="entropy", max_features=None, max_samples=8000, n_jobs=-1, random_state=0
    )
    joblib.dump(forest.fit(np.vstack(samples), np.concatenate(labels)), model)


def run(case: str, model: str, out: str) -> None:
    x, brain, reference = features(case)
    tumour = np.zeros(brain.shape, np.float32)
    tumour[brain] = joblib.load(model).predict(x)
    kept = brain & (ndimage.uniform_filter(tumour, 9) > 0.4 * ndimage.uniform_filter(brain.astype(np.float32), 9))
    image = sitk.GetImageFromArray(kept.astype(np.uint8))
    image.CopyInformation(reference)
    sitk.WriteImage(image, out)


if __name__ == "__main__":
    if sys.argv[1] == "train":
        train(sys.argv[2:-1], sys.argv[-1])
    else:
        run(*sys.argv[2:])
