"""The network's layers in NumPy, so that prediction needs nothing that Slicer does not bundle."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from GliomaLib.core.threads import in_threads
from GliomaLib.imaging.model_files import Arrays, under
from GliomaLib.segmentation.network.architecture import BATCH_NORM_EPSILON, layers

_VOXELS_PER_TASK = 3000  # Fixed, so that the result does not depend on the number of threads


class NumpyNetwork:
    """The architecture's backend for one volume (z, y, x, channel)."""

    def __init__(self, widths: tuple[int, ...], arrays: Arrays) -> None:
        self._layers = layers(widths)
        self._weights = {name: _folded(under(name, arrays)) for name in self._layers}

    def layer(self, name: str, tensor: np.ndarray) -> np.ndarray:
        layer, (weight, bias) = self._layers[name], self._weights[name]
        stride = 2 if layer.side == 2 else 1
        result = np.empty((*(length // stride for length in tensor.shape[:3]), layer.outputs), np.float32)
        source = np.pad(tensor, [(1, 1)] * 3 + [(0, 0)]) if layer.side == 3 else tensor
        windows = sliding_window_view(source, (layer.side,) * 3, (0, 1, 2))[::stride, ::stride, ::stride]
        windows = np.moveaxis(windows, 3, -1)
        step = max(_VOXELS_PER_TASK // result[0, ..., 0].size, 1)

        def convolve(first: int) -> None:
            rows = result[first : first + step].reshape(-1, layer.outputs)
            np.matmul(windows[first : first + step].reshape(len(rows), -1), weight, out=rows)
            rows += bias
            if layer.activated:
                np.maximum(rows, 0, out=rows)

        in_threads(convolve, range(0, len(result), step))
        return result

    def doubled(self, tensor: np.ndarray) -> np.ndarray:
        return tensor.repeat(2, 2).repeat(2, 1).repeat(2, 0)


def _folded(stored: Arrays) -> tuple[np.ndarray, np.ndarray]:
    """A layer's matrix (input, output) and bias, with its batch normalization multiplied in."""
    weight, bias = stored["weight"].astype(np.float32).T, stored["bias"]
    if "scale" not in stored:
        return weight, bias
    gain = stored["scale"] / np.sqrt(stored["variance"] + np.float32(BATCH_NORM_EPSILON))
    return weight * gain, bias - gain * stored["mean"]
