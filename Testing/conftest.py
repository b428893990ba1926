import os

from GliomaLib.core.threads import SINGLE_THREADED_BLAS

os.environ.update(SINGLE_THREADED_BLAS)
# For the processes that the tests run in. They fill the cores already, and glibc would fetch each volume's memory anew.
os.environ.update(ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS="1", MALLOC_ARENA_MAX="1")
os.environ.update(MALLOC_MMAP_THRESHOLD_=str(2**30), MALLOC_TRIM_THRESHOLD_=str(2**30))
os.environ.update(GLIBC_TUNABLES="glibc.malloc.hugetlb=1")

from types import SimpleNamespace

import pytest
import SimpleITK as sitk
from hypothesis import settings

from GliomaLib.cli.main import main
from GliomaLib.imaging.cases import find_scans, read_scans
from GliomaLib.imaging.label_files import write_labels
from GliomaLib.simulation.phantom import make_phantom
from GliomaLib.workflows.segmenting import segment
from support.data import check_case

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_xdist_auto_num_workers():
    """One more than the cores, since the panels' tests often wait."""
    return min((os.cpu_count() or 1) + 1, 6)


@pytest.fixture(scope="session")
def phantom():
    return make_phantom()


@pytest.fixture(scope="session")
def phantom_labels(phantom):
    return segment(phantom.scans).labels()


@pytest.fixture(scope="session")
def phantom_folder(phantom, tmp_path_factory):
    folder = tmp_path_factory.mktemp("phantom")
    for name, image in phantom.scans.items():
        sitk.WriteImage(image, folder / f"{name}.nii")
    write_labels(phantom.truth, folder / "seg.nii.gz")
    return folder


@pytest.fixture(scope="session")
def real_scans():
    return read_scans(find_scans(check_case()))


@pytest.fixture(scope="session")
def real_labels(real_scans):
    return segment(real_scans).labels()


@pytest.fixture
def glioma(capsys):
    """Runs the command, and holds it to its exit code. An error must be one line. None allows failed cases."""

    def run(*arguments, code=0):
        found = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert found in ((0, 1) if code is None else (code,)), err
        if code == 2:
            assert err.split("\r")[-1].startswith("glioma: ") and err.count("\n") == 1
        return SimpleNamespace(out=out, err=err)

    return run
