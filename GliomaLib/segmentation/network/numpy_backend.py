"""The network's layers in NumPy, so that prediction needs nothing that Slicer does not bundle."""

import numpy as np

from GliomaLib.core.threads import in_threads
from GliomaLib.imaging.model_files import Arrays, under
from GliomaLib.segmentation.network import winograd
from GliomaLib.segmentation.network.architecture import BATCH_NORM_EPSILON, layers


class NumpyNetwork:
    """The architecture's backend for one volume (z, y, x, channel)."""

    def __init__(self, widths: tuple[int, ...], arrays: Arrays) -> None:
        self._layers = layers(widths)
        self._weights = {}
        for name, layer in self._layers.items():
            weight, bias = _folded(under(name, arrays))
            self._weights[name] = winograd.transformed_kernel(weight) if layer.side == 3 else weight, bias

    def layer(self, name: str, tensor: np.ndarray) -> np.ndarray:
        layer, (weight, bias) = self._layers[name], self._weights[name]
        stride = 2 if layer.side == 2 else 1
        result = np.empty((*(length // stride for length in tensor.shape[:3]), layer.outputs), np.float32)

        def convolve(first: int) -> None:
            slab = result[first : first + winograd.TILE]
            if layer.side == 3:
                product = winograd.convolved_slab(tensor, first, weight)
            else:
                slices = tensor[stride * first : stride * (first + len(slab))]
                blocks = slices.reshape(len(slab), stride, slab.shape[1], stride, slab.shape[2], -1)
                product = blocks.transpose(0, 2, 4, 1, 3, 5).reshape(-1, len(weight)) @ weight
            np.add(product.reshape(slab.shape), bias, out=slab)
            if layer.activated:
                np.maximum(slab, 0, out=slab)

        # The slabs are the same for any number of threads, and so is the result.
        in_threads(convolve, range(0, len(result), winograd.TILE))
        return result

    def doubled(self, tensor: np.ndarray) -> np.ndarray:
        return tensor.repeat(2, 2).repeat(2, 1).repeat(2, 0)


def _folded(stored: Arrays) -> tuple[np.ndarray, np.ndarray]:
    """A layer's matrix (input, output) and bias, with its batch normalization multiplied in."""
    weight, bias = stored["weight"].T.astype(np.float32, order="C"), stored["bias"]
    if "scale" not in stored:
        return weight, bias
    gain = stored["scale"] / np.sqrt(stored["variance"] + np.float32(BATCH_NORM_EPSILON))
    return weight * gain, bias - gain * stored["mean"]
