"""Loading and saving the models of either method."""

from collections.abc import Callable
from pathlib import Path

from GliomaLib.errors import GliomaError
from GliomaLib.imaging.model_files import ASSETS, Arrays, Metadata, load_model, save_model
from GliomaLib.segmentation.context.model import ContextModel
from GliomaLib.segmentation.random_forest.model import PaperModel

SegmentationModel = ContextModel | PaperModel
_BUILDERS: dict[str, Callable[[Metadata, Arrays], SegmentationModel]] = {
    "context": ContextModel.from_stored,
    "paper": PaperModel.from_stored,
}


def load_segmentation_model(method: str | None = None, path: Path | None = None) -> SegmentationModel:
    """The model in `path`, or else the shipped one for `method`, by default the context forest."""
    model = load_model(path or ASSETS / f"{method or 'context'}.glioma", _BUILDERS)
    if method and model.method != method:
        raise GliomaError(
            f"The model file {path} is for the {model.method} method. Choose that method, or another file."
        )
    return model


def save_segmentation_model(model: SegmentationModel, path: Path) -> None:
    save_model(path, model.method, *model.stored())
