import numpy as np
import pytest
import SimpleITK as sitk

from GliomaLib.imaging.label_files import read_labels
from GliomaLib.imaging.model_files import FORMAT_VERSION
from support.stored import FOLDERS, KINDS, result_of


def test_todays_format_has_samples():
    assert f"format-{FORMAT_VERSION}" in [folder.name for folder in FOLDERS]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_stored_model_gives_what_it_gave(folder, kind):
    then, now = read_labels(folder / "results" / f"{kind}.nii.gz"), result_of(folder, kind)
    assert now.roles == then.roles
    assert then.values == list(then.roles)
    assert np.count_nonzero(sitk.GetArrayViewFromImage(then.image) != then.grid.sample_labels(now.image)) == 0
