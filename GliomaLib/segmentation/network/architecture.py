"""The network's layers and how they connect, written once for NumPy and for PyTorch.

It is a U-Net (Ronneberger et al. 2015, doi:10.1007/978-3-319-24574-4_28) in two parts. The trunk sees the whole brain
at 4, 8 and 16 mm and says roughly where tumour is. The refiner works at 2 mm, only there, and answers at 1 mm.
Tensors are indexed (..., z, y, x, channel).
"""

from typing import Any, NamedTuple, Protocol

from GliomaLib.core.contrasts import CONTRASTS

Tensor = Any  # A NumPy array or a PyTorch tensor

WIDTHS = (32, 48, 96, 128)  # Channels at 2, 4, 8 and 16 mm
COARSEST_MM = 16
TRUNK_MM = 4
REGIONS = 4
# The first three nest. Unless the network is told of an operation, CAVITY is fluid that one could explain.
WHOLE, CORE, ENHANCING, CAVITY = range(REGIONS)
BLOCK = 8  # The 1 mm voxels in a 2 mm voxel
INTENSITIES = len(CONTRASTS) * BLOCK
# The input's channels are the intensities, where each contrast has data, and then these.
BRAIN, OPERATED, EARLIER_TUMOUR, INPUTS = (INTENSITIES + len(CONTRASTS) + offset for offset in range(4))
BATCH_NORM_EPSILON = 1e-5
_CONVOLUTIONS = {"down4": 2, "down8": 2, "down16": 3, "up8": 1, "up4": 1, "up2": 3}


class Layer(NamedTuple):
    """A convolution. Side 2 halves the resolution; sides 1 and 3 keep it."""

    side: int
    inputs: int
    outputs: int
    activated: bool = True  # Followed by batch normalization and ReLU


class Backend(Protocol):
    def layer(self, name: str, tensor: Tensor) -> Tensor: ...

    def doubled(self, tensor: Tensor) -> Tensor:
        """At twice the resolution, by nearest neighbour."""


def layers(widths: tuple[int, ...]) -> dict[str, Layer]:
    width = dict(zip((2, 4, 8, 16), widths, strict=True))
    table = {"stem": Layer(1, INPUTS, width[2])}
    for mm in (4, 8, 16):
        table[f"down{mm}"] = Layer(2, width[mm // 2], width[mm])
        table[f"up{mm // 2}"] = Layer(1, width[mm], width[mm // 2])
    for stage, count in _CONVOLUTIONS.items():
        channels = table[stage].outputs
        table |= {f"{stage}_{index}": Layer(3, channels, channels) for index in range(count)}
    table["rough"] = Layer(1, width[4], REGIONS, activated=False)
    table["fine"] = Layer(1, width[2], REGIONS * (BLOCK + len(CONTRASTS)), activated=False)
    return table


def trunk(backend: Backend, entry: Tensor) -> Tensor:
    """Features at 4 mm, from what the layers "stem" and "down4" give. The "rough" layer turns them into logits."""
    at4 = _residuals(backend, "down4", entry)
    at8 = _residuals(backend, "down8", backend.layer("down8", at4))
    at16 = _residuals(backend, "down16", backend.layer("down16", at8))
    return _merged(backend, "up4", at4, _merged(backend, "up8", at8, at16))


def refined(backend: Backend, inputs: Tensor, stem: Tensor, features: Tensor) -> Tensor:
    """Logits (..., z, y, x, region, 1 mm voxel), from the same box of the inputs, the stem and the trunk."""
    answer = backend.layer("fine", _merged(backend, "up2", stem, features))
    voxels = answer.shape[:-1]
    logits = answer[..., : REGIONS * BLOCK].reshape(*voxels, REGIONS, BLOCK)
    # The layer also says how each contrast's detail within the 2 mm voxel moves the edge, as a guided filter does.
    slopes = answer[..., REGIONS * BLOCK :].reshape(*voxels, REGIONS, len(CONTRASTS))
    intensities = inputs[..., :INTENSITIES].reshape(*voxels, len(CONTRASTS), BLOCK)
    return logits + slopes @ (intensities - intensities.mean(-1)[..., None])


def _merged(backend: Backend, stage: str, skip: Tensor, below: Tensor) -> Tensor:
    return _residuals(backend, stage, skip + backend.doubled(backend.layer(stage, below)))


def _residuals(backend: Backend, stage: str, tensor: Tensor) -> Tensor:
    for index in range(_CONVOLUTIONS[stage]):
        tensor = tensor + backend.layer(f"{stage}_{index}", tensor)
    return tensor
