"""Model files: a ZIP of NumPy arrays plus JSON metadata, versioned, never a pickle."""

import io
import json
import math
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from GliomaLib.errors import GliomaError
from GliomaLib.imaging.outputs import Destination, Output

ASSETS = Path(__file__).parents[1] / "assets"
FORMAT_VERSION = 1
MAX_UNPACKED_BYTES = 1 << 30

Arrays = dict[str, np.ndarray]
Metadata = dict[str, Any]
Model = TypeVar("Model")


def require(condition: object, fault: str) -> None:
    """For validation: a failure while loading is reported as a damaged file."""
    if not condition:
        raise ValueError(fault)


def require_array(array: np.ndarray, dtype: type, shape: tuple[int, ...], name: str) -> None:
    require(array.dtype == dtype and array.shape == shape, f"{name} has the wrong type or shape")
    require(np.isfinite(array).all(), f"{name} is not finite")


def nested(prefix: str, arrays: Arrays) -> Arrays:
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def under(prefix: str, arrays: Arrays) -> Arrays:
    """The inverse of `nested`."""
    return {name.removeprefix(f"{prefix}/"): array for name, array in arrays.items() if name.startswith(f"{prefix}/")}


def save_model(path: Destination, kind: str, metadata: Metadata, arrays: Arrays) -> None:
    members = {"metadata.json": json.dumps({"format": FORMAT_VERSION, "kind": kind, **metadata}).encode()}
    for name, array in arrays.items():
        stream = io.BytesIO()
        np.save(stream, np.ascontiguousarray(array), allow_pickle=False)
        members[f"{name}.npy"] = stream.getvalue()
    with Output.of(path).draft() as draft, zipfile.ZipFile(draft, "w") as archive:
        for name, content in members.items():
            # A bare ZipInfo has a fixed date, so the same model gives the same bytes.
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)


def load_model(path: Path, builders: Mapping[str, Callable[[Metadata, Arrays], Model]]) -> Model:
    """Read a file and hand it to the builder for its kind, which validates it with `require`."""
    if not path.is_file():
        raise GliomaError(f"The model file {path} does not exist. Check the path.")
    try:
        with zipfile.ZipFile(path) as archive:
            require(sum(member.file_size for member in archive.infolist()) <= MAX_UNPACKED_BYTES, "it is over 1 GB")
            metadata = json.loads(archive.read("metadata.json"))
            if metadata["format"] > FORMAT_VERSION:
                raise GliomaError(f"The model file {path} is from a newer release. Update Glioma.")
            if metadata["kind"] not in builders:
                raise GliomaError(
                    f"The model file {path} holds a {metadata['kind']} model. Choose a {' or '.join(builders)} model."
                )
            names = [name for name in archive.namelist() if name.endswith(".npy")]
            arrays = {name.removesuffix(".npy"): _parse_array(archive.read(name)) for name in names}
        return builders[metadata["kind"]](metadata, arrays)
    except GliomaError:
        raise
    except Exception as error:  # Damage surfaces as almost any type, from zipfile, zlib, json or a builder.
        raise GliomaError(
            f"The model file {path} is damaged or is not a Glioma model ({error}). Restore it or train it again."
        ) from error


def _parse_array(content: bytes) -> np.ndarray:
    # np.load would allocate whatever size a damaged header claims.
    stream = io.BytesIO(content)
    np.lib.format.read_magic(stream)
    shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(stream)
    require(dtype.kind in "biuf" and not fortran_order, "an array is not plain numbers")
    return np.frombuffer(content, dtype, math.prod(shape), stream.tell()).reshape(shape)
