"""The three stages, and how a study passes through them."""

from dataclasses import dataclass

import numpy as np

from GliomaLib.core.progress import Progress, quiet
from GliomaLib.core.threads import THREADS, in_threads
from GliomaLib.errors import GliomaError
from GliomaLib.segmentation.context.boosted_trees import BoostedTrees
from GliomaLib.segmentation.context.features.stages import Context, Table, first_table, on_fine_grid
from GliomaLib.segmentation.context.normalized_study import NormalizedStudy

STEPS = ("Finding the tumour", "Weighing its surroundings", "Tracing its edges")
_MIN_PROBABILITY_FOR_PARTS = 0.02  # Below this tumour probability the parts' classifiers are skipped, for speed.
_MAX_PIECE_VOXELS = 1 << 17  # Bounds the memory that one thread's features take.


@dataclass(frozen=True)
class Stage:
    """One stage of a cascade.

    Attributes
    ----------
    features : tuple of str
        The names of the features that the trees index.
    classifiers : tuple of BoostedTrees
        Tumour against normal; enhancing against other tumour; necrosis against oedema. A cascade without T1C
        has only the first.
    """

    features: tuple[str, ...]
    classifiers: tuple[BoostedTrees, ...]

    def predict(self, table: Table, voxels: np.ndarray, shape: tuple[int, ...]) -> list[np.ndarray]:
        """Classify voxels from their features.

        Parameters
        ----------
        table : dict of (n,) arrays
            The features by name.
        voxels : (n,) int array
            The flat index of each row's voxel.
        shape : tuple of int
            The shape of this stage's grid.

        Returns
        -------
        list of float32 arrays of `shape`
            The probability of whole tumour, core and enhancing tumour, or of the first alone. Zero outside
            `voxels`.
        """
        if unknown := set(self.features) - set(table):
            raise GliomaError(
                f"The model file is damaged: it asks for the unknown feature '{min(unknown)}'."
                " Restore it or train it again."
            )
        volumes = [np.zeros(shape, np.float32) for _ in self.classifiers]
        pieces = THREADS * (1 + len(voxels) // (THREADS * _MAX_PIECE_VOXELS))
        ends = np.linspace(0, len(voxels), pieces + 1).astype(int)

        def classify(rows: slice) -> None:
            columns = np.stack([table[name][rows] for name in self.features], dtype=np.float32)
            whole = self.classifiers[0].probability(columns)
            volumes[0].put(voxels[rows], whole)
            if len(self.classifiers) > 1:
                possible = whole > _MIN_PROBABILITY_FOR_PARTS
                columns, where, whole = columns.compress(possible, axis=1), voxels[rows][possible], whole[possible]
                enhancing, necrosis = (classifier.probability(columns) for classifier in self.classifiers[1:])
                volumes[1].put(where, whole * (enhancing + (1 - enhancing) * necrosis))
                volumes[2].put(where, whole * enhancing)

        in_threads(classify, map(slice, ends[:-1], ends[1:]))
        return volumes


@dataclass(frozen=True)
class Cascade:
    """The stages for one set of contrasts."""

    contrasts: tuple[str, ...]
    stages: tuple[Stage, ...]

    def predict(self, study: NormalizedStudy, progress: Progress = quiet) -> list[np.ndarray]:
        """Run the stages in turn, and return the last one's probabilities (see `Stage.predict`) on the 1 mm grid."""
        study = study.only(self.contrasts)
        probabilities: list[np.ndarray] = []
        for index, stage in enumerate(self.stages):
            progress(index / len(self.stages), STEPS[index])
            probabilities = StageInput(study, index, probabilities).predict(stage)
        return probabilities


class StageInput:
    """The voxels that one stage classifies in one study, and their features, given the last stage's probabilities."""

    def __init__(self, study: NormalizedStudy, stage_index: int, probabilities: list[np.ndarray]) -> None:
        self.study, self.stage_index, self.context = study, stage_index, Context(study, probabilities)
        if stage_index == 0:
            mask = study.coarse_brain
        elif stage_index == 1:
            mask = self.context.near_tumour
        else:
            mask = on_fine_grid(self.context.near_tumour) & study.fine_brain
        self.shape, self.voxels = mask.shape, np.flatnonzero(mask)

    def table(self, voxels: np.ndarray) -> Table:
        """This stage's features for `voxels`: flat indices, all or some of `self.voxels`."""
        if self.stage_index == 0:
            return first_table(self.study, voxels)
        return self.context.coarse_table(voxels) if self.stage_index == 1 else self.context.fine_table(voxels)

    def predict(self, stage: Stage) -> list[np.ndarray]:
        """The stage's probability volumes. All are zero if the stage before found nothing."""
        if len(self.voxels) == 0:
            return [np.zeros(self.shape, np.float32) for _ in stage.classifiers]
        return stage.predict(self.table(self.voxels), self.voxels, self.shape)
