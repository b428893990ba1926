"""The training loop, which a checkpoint lets resume exactly where it stopped."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from GliomaLib.core.progress import Progress, quiet
from GliomaLib.core.threads import THREADS
from GliomaLib.errors import GliomaError
from GliomaLib.imaging.model_files import Arrays
from GliomaLib.imaging.outputs import whole_file
from GliomaLib.segmentation.network.architecture import COARSEST_MM, TRUNK_MM, WIDTHS, refined, trunk
from GliomaLib.segmentation.network.training.batches import RIM_MM, Batch, draw_batch
from GliomaLib.segmentation.network.training.curriculum import Curriculum
from GliomaLib.segmentation.network.training.module import TorchNetwork

_MUON_RATE, _ADAM_RATE, _WEIGHT_DECAY = 0.02, 0.005, 0.02
_WARM_UP_STEPS, _DECAYING_FRACTION = 60, 0.7
_ROUGH_LOSS_WEIGHT, _RESCAN_LOSS_WEIGHT = 0.5, 1.5
_BATCHES_AHEAD = 8
_CHECKPOINT_STEPS = 100
# The last steps are as near to prediction as they can be: batch normalization is fixed, and patches are larger.
_SETTLING_FRACTION = 0.25


@dataclass(frozen=True)
class Schedule:
    steps: int
    seed: int = 0
    rate: float = 1.0  # Relative to that of training from scratch
    patches: int = 4
    patch_mm: int = 80
    widths: tuple[int, ...] = WIDTHS

    def settles_at(self, step: int) -> bool:
        return step >= (1 - _SETTLING_FRACTION) * self.steps

    def rate_at(self, step: int) -> float:
        return self.rate * min((step + 1) / _WARM_UP_STEPS, 1, (1 - step / self.steps) / _DECAYING_FRACTION)


def fit(
    curriculum: Curriculum,
    schedule: Schedule,
    start: Arrays | None = None,
    checkpoint: Path | None = None,
    run: str = "",
    progress: Progress = quiet,
) -> Arrays:
    """The trained weights, from random ones or from `start`. A checkpoint resumes only the same `run`."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    with torch.random.fork_rng([]):
        torch.manual_seed(schedule.seed)
        network = TorchNetwork(schedule.widths)
    if start:
        network.load_arrays(start)
    network.to(device)
    optimizers = _optimizers(network)
    stateful: list[torch.nn.Module | torch.optim.Optimizer] = [network, *optimizers]
    run, done = f"{run} {schedule}", 0
    if checkpoint and checkpoint.exists():
        saved = _read_checkpoint(checkpoint, run)
        for holder, state in zip(stateful, saved["states"], strict=True):
            holder.load_state_dict(state)
        done = saved["done"]

    average = 0.0
    for step, batch in enumerate(_batches(curriculum, schedule, done), done):
        network.train(not schedule.settles_at(step))
        loss = _batch_loss(network, Batch(*(part.to(device) for part in batch)))
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = optimizer.defaults["lr"] * schedule.rate_at(step)
            optimizer.step()
            optimizer.zero_grad()
        average += (loss.item() - average) / min(step - done + 1, 100)
        progress((step + 1) / schedule.steps, f"Step {step + 1}, loss {average:.3f}")
        if checkpoint and (step + 1) % _CHECKPOINT_STEPS == 0:
            with whole_file(checkpoint) as draft:
                torch.save({"run": run, "done": step + 1, "states": [each.state_dict() for each in stateful]}, draft)
    return network.arrays()


def _batches(curriculum: Curriculum, schedule: Schedule, first: int) -> Iterator[Batch]:
    """Drawn ahead in threads. Each depends on its step alone."""

    def draw(step: int) -> Batch:
        patches, side = schedule.patches, schedule.patch_mm
        if schedule.settles_at(step):
            patches, side = max(patches - 1, 1), side + COARSEST_MM
        return draw_batch(curriculum, patches, side, np.random.default_rng([schedule.seed, step]))

    with ThreadPoolExecutor(max(THREADS - 1, 1)) as pool:
        ahead = deque(pool.submit(draw, step) for step in range(first, schedule.steps)[:_BATCHES_AHEAD])
        for step in range(first + _BATCHES_AHEAD, schedule.steps + _BATCHES_AHEAD):
            yield ahead.popleft().result()
            if step < schedule.steps:
                ahead.append(pool.submit(draw, step))


def _read_checkpoint(path: Path, run: str) -> dict[str, Any]:
    try:
        saved: dict[str, Any] = torch.load(path, "cpu", weights_only=True)
        is_this_run = saved["run"] == run
    except Exception as error:  # Damage surfaces as almost any type.
        raise GliomaError(f"{path} is damaged or is no checkpoint. Move it away to start anew.") from error
    if not is_this_run:
        raise GliomaError(f"The checkpoint {path} is of other cases or settings. Delete it to start anew.")
    return saved


def _optimizers(network: TorchNetwork) -> list[torch.optim.Optimizer]:
    """Muon (Jordan et al. 2024) for the inner convolutions, where it needs far fewer steps, and Adam for the rest."""
    named = dict(network.named_parameters())
    inner = [name for name in named if name.startswith(("down", "up")) and name.endswith("weight")]
    return [
        torch.optim.Muon([named[name] for name in inner], _MUON_RATE, _WEIGHT_DECAY),
        torch.optim.Adam([named[name] for name in named if name not in inner], _ADAM_RATE),
    ]


def _batch_loss(network: TorchNetwork, batch: Batch) -> torch.Tensor:
    inputs = batch.inputs
    at2, at4 = ((slice(None), *[slice(RIM_MM // mm, -RIM_MM // mm)] * 3) for mm in (2, TRUNK_MM))
    with torch.autocast(inputs.device.type, torch.bfloat16, enabled=_has_bfloat16(inputs.device)):
        stem = network.layer("stem", inputs)
        features = trunk(network, network.layer("down4", stem))
        rough = network.layer("rough", features)
        fine = refined(network, inputs[at2], stem[at2], features[at4])
    rough_loss = _loss(rough[..., None], batch.rough, batch.rough_weights)
    loss = _loss(fine, batch.fine, batch.fine_weights) + _ROUGH_LOSS_WEIGHT * rough_loss
    for later in batch.rescans.nonzero()[:, 0].tolist():
        change = volume_change(fine[later - 1 : later + 1], batch.fine_weights[later])
        loss = loss + _RESCAN_LOSS_WEIGHT * change / len(fine)
    return loss


def volume_change(logits: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    """By what fraction the regions' volumes differ between two patches, on average.

    The labels alone do not teach this: raters differ by far more than a rescan may.
    """
    earlier, later = (logits.float().sigmoid() * weights).sum((1, 2, 3, 5))
    return (2 * (later - earlier).abs() / (later + earlier + _smoothing(logits)).detach()).mean()


def _smoothing(logits: torch.Tensor) -> float:
    """A volume that is too small to matter."""
    return 0.004 * logits[0, ..., 0, :].numel()


def _has_bfloat16(device: torch.device) -> bool:
    """Where the hardware lacks it, it is emulated and many times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def _loss(logits: torch.Tensor, targets: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    """Cross-entropy plus soft Dice, for tensors (patch, z, y, x, region, voxel)."""
    logits, each = logits.float(), weights.expand_as(logits).contiguous()
    cross_entropy = functional.binary_cross_entropy_with_logits(logits, targets, each)
    predicted = logits.sigmoid() * each
    both, found, true = (part.flatten(1, 3).sum(1).sum(-1) for part in (predicted * targets, predicted, targets * each))
    smoothing = _smoothing(logits)
    # By patch, so that a small tumour counts as much as a large one.
    dice = (2 * both + smoothing) / (found + true + smoothing)
    return 2 * cross_entropy + ((1 - dice) * weights.flatten(1, 3).amax(1)[..., 0]).mean()
