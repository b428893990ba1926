"""Loading and saving the models of every method."""

from collections.abc import Collection
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import ClassVar, Protocol

from GliomaLib.core.progress import Progress, quiet
from GliomaLib.core.study import Study
from GliomaLib.errors import GliomaError
from GliomaLib.imaging.model_files import ASSETS, Arrays, Metadata, load_model, save_model
from GliomaLib.imaging.outputs import Destination
from GliomaLib.segmentation.methods import DEFAULT_METHOD, check_method
from GliomaLib.segmentation.relabeling import Prediction, Relabeling

# Imported on demand, so that one method does not wait for another's libraries.
_CLASSES = {
    "network": ("network", "NetworkModel"),
    "context": ("context", "CascadeModel"),
    "paper": ("random_forest", "RandomForestModel"),
}


class SegmentationModel(Protocol):
    method: ClassVar[str]

    @property
    def relabeling(self) -> Relabeling: ...

    @property
    def training(self) -> Metadata: ...

    def usable(self, available: Collection[str]) -> tuple[str, ...]:
        """The contrasts that the model would use. It raises `GliomaError` if they are too few."""

    def predict(self, study: Study, progress: Progress = quiet) -> Prediction: ...

    def stored(self) -> tuple[Metadata, Arrays]: ...


def model_path(method: str | None, path: Path | None) -> Path:
    return path or ASSETS / f"{method or DEFAULT_METHOD}.glioma"


def load_segmentation_model(method: str | None = None, path: Path | None = None) -> SegmentationModel:
    """The model in `path`, or else the shipped one for `method`."""
    check_method(method or DEFAULT_METHOD)
    builders = {name: partial(_build, *place) for name, place in _CLASSES.items()}
    model = load_model(model_path(method, path), builders)
    if method and model.method != method:
        raise GliomaError(
            f"The model file {path} is for the {model.method} method. Choose that method, or another file.", ("method",)
        )
    return model


def _build(package: str, name: str, metadata: Metadata, arrays: Arrays) -> SegmentationModel:
    model: SegmentationModel = getattr(import_module(f"{__package__}.{package}.model"), name).from_stored(
        metadata, arrays
    )
    return model


def save_segmentation_model(model: SegmentationModel, path: Destination) -> None:
    save_model(path, model.method, *model.stored())
