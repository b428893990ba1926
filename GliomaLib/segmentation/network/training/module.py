"""The network in PyTorch."""

import torch
from torch import nn
from torch.nn import functional

from GliomaLib.imaging.model_files import Arrays
from GliomaLib.segmentation.network.architecture import BATCH_NORM_EPSILON, Layer, layers


class _Convolution(nn.Module):
    def __init__(self, layer: Layer, residual: bool) -> None:
        super().__init__()
        self.layer = layer
        fan_in = layer.side**3 * layer.inputs
        # A matrix (output, z y x input): Muon needs one, and it is what NumPy multiplies by.
        self.weight = nn.Parameter(torch.randn(layer.outputs, fan_in) * (2 / fan_in) ** 0.5)
        if layer.activated:
            self.scale = nn.Parameter(torch.full((layer.outputs,), 0.5 if residual else 1.0))
            self.bias = nn.Parameter(torch.zeros(layer.outputs))
            self.mean = nn.Buffer(torch.zeros(layer.outputs))
            self.variance = nn.Buffer(torch.ones(layer.outputs))
        else:
            self.weight.data *= 0.1
            self.bias = nn.Parameter(torch.zeros(layer.outputs))

    def forward(self, tensor: torch.Tensor) -> torch.Tensor:
        side, inputs, outputs, activated = self.layer
        if not activated:
            return functional.linear(tensor, self.weight, self.bias)
        if side == 1:
            result = functional.linear(tensor, self.weight)
        else:
            kernel = self.weight.view(outputs, side, side, side, inputs).movedim(-1, 1)
            stride, padding = (2, 0) if side == 2 else (1, 1)
            result = functional.conv3d(tensor.movedim(-1, 1), kernel, None, stride, padding).movedim(1, -1)
        rows = functional.batch_norm(
            result.reshape(-1, outputs),
            self.mean,
            self.variance,
            self.scale,
            self.bias,
            self.training,
            momentum=0.02,
            eps=BATCH_NORM_EPSILON,
        )
        return rows.relu_().view(result.shape)


class TorchNetwork(nn.ModuleDict):
    """The architecture's backend for batches (patch, z, y, x, channel)."""

    def __init__(self, widths: tuple[int, ...]) -> None:
        super().__init__({name: _Convolution(layer, layer.side == 3) for name, layer in layers(widths).items()})

    def layer(self, name: str, tensor: torch.Tensor) -> torch.Tensor:
        result: torch.Tensor = self[name](tensor)
        return result

    def doubled(self, tensor: torch.Tensor) -> torch.Tensor:
        return functional.interpolate(tensor.movedim(-1, 1), scale_factor=2).movedim(1, -1)

    def arrays(self) -> Arrays:
        return {name.replace(".", "/"): tensor.cpu().numpy() for name, tensor in self.state_dict().items()}

    def load_arrays(self, arrays: Arrays) -> None:
        self.load_state_dict({name.replace("/", "."): torch.tensor(array) for name, array in arrays.items()})
