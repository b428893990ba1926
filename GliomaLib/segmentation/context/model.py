"""The cascade of boosted trees as a model that segments a study: one cascade for each set of contrasts."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from GliomaLib.core.contrasts import CONTRASTS, listed
from GliomaLib.core.filters import bounding_box
from GliomaLib.core.progress import Progress, quiet
from GliomaLib.core.study import Study
from GliomaLib.errors import GliomaError
from GliomaLib.imaging.model_files import Arrays, Metadata, nested, require, under
from GliomaLib.segmentation.context.boosted_trees import BoostedTrees
from GliomaLib.segmentation.context.cascade import STEPS, Cascade, Stage
from GliomaLib.segmentation.context.cleanup import keep_confident_lesions, label_parts
from GliomaLib.segmentation.context.normalized_study import NormalizedStudy
from GliomaLib.segmentation.relabeling import Prediction, Relabeling, tumour_fraction

_FULL_COVERAGE = 0.95  # A contrast with data in a smaller fraction of the brain has a gap.


@dataclass(frozen=True)
class CascadeModel:
    """A `SegmentationModel` that uses the first of its cascades whose contrasts the study has."""

    method: ClassVar[str] = "context"
    cascades: tuple[Cascade, ...]  # In order of preference
    relabeling: Relabeling
    training: Metadata

    def _cascade(self, available: Collection[str]) -> Cascade | None:
        return next((cascade for cascade in self.cascades if set(cascade.contrasts) <= set(available)), None)

    def usable(self, available: Collection[str]) -> tuple[str, ...]:
        """The contrasts that would be used out of those `available`. Raises `GliomaError` if no cascade fits."""
        if cascade := self._cascade(available):
            return cascade.contrasts
        minimal_sets = [
            c.contrasts for c in self.cascades if not any(set(o.contrasts) < set(c.contrasts) for o in self.cascades)
        ]
        needed = " or ".join(map(listed, minimal_sets))
        raise GliomaError(
            f"The model needs {needed}, but was given {listed(available) or 'no scans'}. Add what is missing."
        )

    def predict(self, study: Study, progress: Progress = quiet) -> Prediction:
        """Segment a study.

        Parameters
        ----------
        study : Study
            Aligned scans and a brain mask on a 1 mm grid.
        progress : Progress
            Told of each stage.

        Returns
        -------
        Prediction
            On the study's grid. It has parts only if the cascade uses T1C.
        """
        contrasts = self.usable(study.channels)
        cascade = self._cascade(contrasts)
        assert cascade is not None
        normalized = NormalizedStudy.of({name: study.channels[name] for name in contrasts}, study.brain)
        probabilities = cascade.predict(normalized, progress)
        notes = self._fill_coverage_gaps(study, normalized, probabilities)

        fraction = np.zeros(study.brain.shape, np.float32)
        parts = np.zeros(fraction.shape, np.uint8) if len(probabilities) > 1 else None
        if probabilities[0].any():
            box = bounding_box(probabilities[0] > 0, self.relabeling.cube)
            fraction[box] = keep_confident_lesions(
                tumour_fraction(probabilities[0][box], study.brain[box], self.relabeling.cube)
            )
            if parts is not None:
                parts[box] = label_parts([probability[box] for probability in probabilities], fraction[box])
        return Prediction(fraction, probabilities[0] > 0.5, parts, contrasts, tuple(notes))

    def _fill_coverage_gaps(
        self, study: Study, normalized: NormalizedStudy, probabilities: list[np.ndarray]
    ) -> list[str]:
        """Where a scan misses part of the brain, use a cascade that does without that contrast.

        Changes `probabilities` in place, and returns notes for the user.
        """
        coverage = {
            name: np.count_nonzero(study.channels[name]) / np.count_nonzero(study.brain) for name in normalized.channels
        }
        short = [name for name, covered in coverage.items() if covered < _FULL_COVERAGE]
        if not short:
            return []
        other = self._cascade([name for name in normalized.channels if name not in short])
        if other is None:
            return []
        gaps = np.logical_or.reduce([study.channels[name] == 0 for name in short])
        second = other.predict(normalized)
        for index, probability in enumerate(probabilities):
            probability[gaps] = second[index][gaps] if index < len(second) else 0
        return [f"Where {listed(short)} stops short, the brain was judged from {listed(other.contrasts)}."]

    def stored(self) -> tuple[Metadata, Arrays]:
        """What a model file holds. Arrays are named by cascade, stage and classifier."""
        arrays: Arrays = {}
        for index, cascade in enumerate(self.cascades):
            for number, stage in enumerate(cascade.stages):
                for decision, classifier in enumerate(stage.classifiers):
                    arrays |= nested(f"{index}/{number}/{decision}", classifier.to_arrays())
        cascades = [{"inputs": c.contrasts, "features": [stage.features for stage in c.stages]} for c in self.cascades]
        return {"cascades": cascades, **self.relabeling.stored(), "training": self.training}, arrays

    @classmethod
    def from_stored(cls, metadata: Metadata, arrays: Arrays) -> "CascadeModel":
        """The inverse of `stored`, which refuses inconsistent contents."""
        cascades = []
        for index, stored in enumerate(metadata["cascades"]):
            contrasts = tuple(stored["inputs"])
            require(
                contrasts and contrasts == tuple(name for name in CONTRASTS if name in contrasts),
                "it needs an unknown contrast",
            )
            require(len(stored["features"]) == len(STEPS), "a cascade lacks a stage")
            stages = []
            for number, features in enumerate(stored["features"]):
                require(all(isinstance(name, str) for name in features), "a feature has no name")
                classifiers = [
                    under(f"{index}/{number}/{decision}", arrays) for decision in range(3 if "t1c" in contrasts else 1)
                ]
                stages.append(
                    Stage(
                        tuple(features),
                        tuple(BoostedTrees.from_arrays(classifier, len(features)) for classifier in classifiers),
                    )
                )
            cascades.append(Cascade(contrasts, tuple(stages)))
        require(cascades, "it has no cascade")
        return cls(tuple(cascades), Relabeling.from_stored(metadata), dict(metadata["training"]))
