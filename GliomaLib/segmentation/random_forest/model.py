"""The random forest of doi:10.1007/978-3-319-75786-5_12 as a model that segments a study."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from GliomaLib.core.contrasts import CONTRASTS, listed
from GliomaLib.core.progress import Progress, quiet, span
from GliomaLib.core.study import Study
from GliomaLib.errors import GliomaError
from GliomaLib.imaging.model_files import Arrays, Metadata, require
from GliomaLib.segmentation.random_forest.features import FEATURE_NAMES, VoxelFeatures, voxel_features
from GliomaLib.segmentation.random_forest.tree import Tree, trees_from_arrays, trees_to_arrays
from GliomaLib.segmentation.random_forest.voting import majority_vote
from GliomaLib.segmentation.relabeling import Prediction, Relabeling, tumour_fraction


@dataclass(frozen=True)
class RandomForestModel:
    """A `SegmentationModel` that finds the whole tumour from all four contrasts."""

    method: ClassVar[str] = "paper"
    trees: list[Tree]
    relabeling: Relabeling
    training: Metadata

    def usable(self, available: Collection[str]) -> tuple[str, ...]:
        """All four contrasts. Raises `GliomaError` if one is not `available`."""
        if missing := [name for name in CONTRASTS if name not in available]:
            raise GliomaError(
                f"The random forest needs all four contrasts. Add {listed(missing)}, or choose another method.",
                ("method",),
            )
        return CONTRASTS

    def classify(self, features: VoxelFeatures, shortcut: bool = True, progress: Progress = quiet) -> np.ndarray:
        """The 3D mask of voxels that most trees call tumour, before relabeling. See `majority_vote` for `shortcut`."""
        tumour = np.zeros(features.brain.shape, bool)
        tumour[features.brain] = majority_vote(self.trees, features.columns.T, shortcut, progress)
        return tumour

    def predict(self, study: Study, progress: Progress = quiet) -> Prediction:
        """Segment a study, by the steps of the paper's figure 1.

        Parameters
        ----------
        study : Study
            All four contrasts, aligned on a 1 mm grid.
        progress : Progress
            Told of each step.

        Returns
        -------
        Prediction
            On the study's grid, without parts. Its probability is ν_T / ν_All of section 2.7.
        """
        progress(0, "Computing features")
        features = voxel_features(study.channels)
        tumour = self.classify(features, progress=span(progress, 0.3, 0.95))
        return Prediction(tumour_fraction(tumour, features.brain, self.relabeling.cube), tumour, None, CONTRASTS)

    def stored(self) -> tuple[Metadata, Arrays]:
        """What a model file holds."""
        metadata = {
            "inputs": CONTRASTS,
            "features": FEATURE_NAMES,
            **self.relabeling.stored(),
            "training": self.training,
        }
        return metadata, trees_to_arrays(self.trees)

    @classmethod
    def from_stored(cls, metadata: Metadata, arrays: Arrays) -> "RandomForestModel":
        """The inverse of `stored`, which refuses inconsistent contents."""
        require(tuple(metadata["features"]) == FEATURE_NAMES, "its features are not the paper's")
        return cls(
            trees_from_arrays(arrays, len(FEATURE_NAMES)), Relabeling.from_stored(metadata), dict(metadata["training"])
        )
