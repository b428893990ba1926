"""Keeping NumPy's matrix products to one thread for a moment. Slicer has no threadpoolctl."""

import ctypes
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

# Where NumPy's wheels keep OpenBLAS on Windows and Linux, and on macOS. Those that use Apple's library have none.
_OPENBLAS = ("numpy.libs/libscipy_openblas64_*", "numpy/.dylibs/libscipy_openblas64_*")


@contextmanager
def oneBlasThread() -> Iterator[None]:
    """OpenBLAS's threads spin while they wait for each other: with one core busy, a click takes six times as long."""
    with ExitStack() as restoring:
        for pattern in _OPENBLAS:
            for file in Path(np.__file__).parents[1].glob(pattern):
                library = ctypes.CDLL(str(file))
                restoring.callback(
                    library.scipy_openblas_set_num_threads64_, library.scipy_openblas_get_num_threads64_()
                )
                library.scipy_openblas_set_num_threads64_(1)
        yield
