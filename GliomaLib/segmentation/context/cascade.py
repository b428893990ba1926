"""The three stages, and how a scan passes through them."""

from dataclasses import dataclass

import numpy as np

from GliomaLib.core.progress import Progress, quiet
from GliomaLib.core.threads import THREADS, in_threads
from GliomaLib.errors import GliomaError
from GliomaLib.segmentation.context.boosted_trees import BoostedForest
from GliomaLib.segmentation.context.features.stages import Context, Table, first_table, on_fine_grid
from GliomaLib.segmentation.context.scan import Scan

STEPS = ("Finding the tumour", "Weighing its surroundings", "Tracing its edges")
_SURELY_NORMAL = 0.02


@dataclass(frozen=True)
class Stage:
    """Its forests ask in turn: tumour or not; if so, enhancing or not; if not, necrosis or oedema."""

    features: tuple[str, ...]
    forests: tuple[BoostedForest, ...]

    def beliefs(self, table: Table, voxels: np.ndarray, shape: tuple[int, ...]) -> list[np.ndarray]:
        """The probability of each nested region as a volume, from the table's rows for `voxels`."""
        if unknown := set(self.features) - set(table):
            raise GliomaError(
                f"The model file is damaged: it asks for the unknown feature '{min(unknown)}'."
                " Restore it or train it again."
            )
        volumes = [np.zeros(shape, np.float32) for _ in self.forests]
        pieces = THREADS * (1 + len(voxels) // (THREADS << 17))
        ends = np.linspace(0, len(voxels), pieces + 1).astype(int)

        def judge(rows: slice) -> None:
            columns = np.stack([table[name][rows] for name in self.features], dtype=np.float32)
            whole = self.forests[0].probability(columns)
            volumes[0].put(voxels[rows], whole)
            if len(self.forests) > 1:
                possible = whole > _SURELY_NORMAL
                columns, where, whole = columns.compress(possible, axis=1), voxels[rows][possible], whole[possible]
                enhancing, necrosis = (forest.probability(columns) for forest in self.forests[1:])
                volumes[1].put(where, whole * (enhancing + (1 - enhancing) * necrosis))
                volumes[2].put(where, whole * enhancing)

        in_threads(judge, map(slice, ends[:-1], ends[1:]))
        return volumes


@dataclass(frozen=True)
class Cascade:
    """The stages for one set of contrasts."""

    contrasts: tuple[str, ...]
    stages: tuple[Stage, ...]

    def beliefs(self, scan: Scan, progress: Progress = quiet) -> list[np.ndarray]:
        """The probability of each nested region at 1 mm."""
        scan = scan.only(self.contrasts)
        beliefs: list[np.ndarray] = []
        for index, stage in enumerate(self.stages):
            progress(index / len(self.stages), STEPS[index])
            beliefs = Task(scan, index, beliefs).answer(stage)
        return beliefs


class Task:
    """What one stage has to judge in one scan, given the beliefs of the stage before."""

    def __init__(self, scan: Scan, stage_index: int, beliefs: list[np.ndarray]) -> None:
        self.scan, self.stage_index, self.context = scan, stage_index, Context(scan, beliefs)
        if stage_index == 0:
            mask = scan.coarse_brain
        elif stage_index == 1:
            mask = self.context.near
        else:
            mask = on_fine_grid(self.context.near) & scan.fine_brain
        self.shape, self.voxels = mask.shape, np.flatnonzero(mask)

    def table(self, voxels: np.ndarray) -> Table:
        if self.stage_index == 0:
            return first_table(self.scan, voxels)
        return self.context.coarse_table(voxels) if self.stage_index == 1 else self.context.fine_table(voxels)

    def answer(self, stage: Stage) -> list[np.ndarray]:
        if len(self.voxels) == 0:
            return [np.zeros(self.shape, np.float32) for _ in stage.forests]
        return stage.beliefs(self.table(self.voxels), self.voxels, self.shape)
