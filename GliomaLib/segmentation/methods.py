"""The segmentation methods by their stored names, with what users are told that they are."""

from GliomaLib.errors import GliomaError

METHOD_TITLES = {
    "network": "Neural network",
    "context": "Cascade of boosted trees",
    "paper": "Random forest (as published)",
}
DEFAULT_METHOD = "network"


def check_method(method: str) -> None:
    if method not in METHOD_TITLES:
        raise GliomaError(f"There is no method '{method}'. Choose one of {', '.join(METHOD_TITLES)}.", ("method",))
