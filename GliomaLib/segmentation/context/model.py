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
from GliomaLib.segmentation.context.boosted_trees import BoostedForest
from GliomaLib.segmentation.context.cascade import STEPS, Cascade, Stage
from GliomaLib.segmentation.context.cleanup import credible_lesions, name_parts
from GliomaLib.segmentation.context.scan import Scan
from GliomaLib.segmentation.relabeling import Prediction, Relabeling, tumour_fraction

_FULL_COVERAGE = 0.95


@dataclass(frozen=True)
class ContextModel:
    method: ClassVar[str] = "context"
    cascades: tuple[Cascade, ...]  # The best first
    relabeling: Relabeling
    training: Metadata

    def _cascade(self, available: Collection[str]) -> Cascade | None:
        return next((cascade for cascade in self.cascades if set(cascade.contrasts) <= set(available)), None)

    def usable(self, available: Collection[str]) -> tuple[str, ...]:
        if cascade := self._cascade(available):
            return cascade.contrasts
        least = [
            c.contrasts for c in self.cascades if not any(set(o.contrasts) < set(c.contrasts) for o in self.cascades)
        ]
        raise GliomaError(
            f"The model needs {' or '.join(map(listed, least))}, but was given {listed(available) or 'no scans'}."
            " Add what is missing."
        )

    def predict(self, study: Study, progress: Progress = quiet) -> Prediction:
        contrasts = self.usable(study.channels)
        cascade = self._cascade(contrasts)
        assert cascade is not None
        scan = Scan.of({name: study.channels[name] for name in contrasts}, study.brain)
        beliefs = cascade.beliefs(scan, progress)
        notes = self._cover_gaps(study, scan, beliefs)

        share = np.zeros(study.brain.shape, np.float32)
        parts = np.zeros(share.shape, np.uint8) if len(beliefs) > 1 else None
        if beliefs[0].any():
            box = bounding_box(beliefs[0] > 0, self.relabeling.cube)
            share[box] = credible_lesions(tumour_fraction(beliefs[0][box], study.brain[box], self.relabeling.cube))
            if parts is not None:
                parts[box] = name_parts([belief[box] for belief in beliefs], share[box])
        return Prediction(share, beliefs[0] > 0.5, parts, contrasts, tuple(notes))

    def _cover_gaps(self, study: Study, scan: Scan, beliefs: list[np.ndarray]) -> list[str]:
        """Where a scan stops short of the brain, take the beliefs of a cascade that does without it."""
        coverage = {
            name: np.count_nonzero(study.channels[name]) / np.count_nonzero(study.brain) for name in scan.channels
        }
        short = [name for name, share in coverage.items() if share < _FULL_COVERAGE]
        if not short:
            return []
        other = self._cascade([name for name in scan.channels if name not in short])
        if other is None:
            return []
        gaps = np.logical_or.reduce([study.channels[name] == 0 for name in short])
        second = other.beliefs(scan)
        for index, belief in enumerate(beliefs):
            belief[gaps] = second[index][gaps] if index < len(second) else 0
        return [f"Where {listed(short)} stops short, the brain was judged from {listed(other.contrasts)}."]

    def stored(self) -> tuple[Metadata, Arrays]:
        arrays: Arrays = {}
        for index, cascade in enumerate(self.cascades):
            for number, stage in enumerate(cascade.stages):
                for question, forest in enumerate(stage.forests):
                    arrays |= nested(f"{index}/{number}/{question}", forest.to_arrays())
        cascades = [{"inputs": c.contrasts, "features": [stage.features for stage in c.stages]} for c in self.cascades]
        return {"cascades": cascades, **self.relabeling.stored(), "training": self.training}, arrays

    @classmethod
    def from_stored(cls, metadata: Metadata, arrays: Arrays) -> "ContextModel":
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
                forests = [
                    under(f"{index}/{number}/{question}", arrays) for question in range(3 if "t1c" in contrasts else 1)
                ]
                stages.append(
                    Stage(
                        tuple(features), tuple(BoostedForest.from_arrays(forest, len(features)) for forest in forests)
                    )
                )
            cascades.append(Cascade(contrasts, tuple(stages)))
        require(cascades, "it has no cascade")
        return cls(tuple(cascades), Relabeling.from_stored(metadata), dict(metadata["training"]))
