"""Segmenting every visit on the same contrasts, since a missing one alone can change a tumour's size by half."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import SimpleITK as sitk

from GliomaLib.core.contrasts import CONTRASTS, listed, shows_extent
from GliomaLib.core.grids import Grid
from GliomaLib.core.progress import Progress, quiet, span
from GliomaLib.core.study import Study
from GliomaLib.errors import GliomaError
from GliomaLib.segmentation.field import TumourField
from GliomaLib.segmentation.models import SegmentationModel
from GliomaLib.segmentation.relabeling import ENHANCING, OEDEMA
from GliomaLib.workflows.segmenting import SegmentOptions, segment_study

MOST_LACKING = 0.25  # The share of the visits that may lack a contrast which the others still use
Contrasts = tuple[str, ...]


@dataclass(frozen=True)
class Basis:
    """What a visit is segmented from.

    Attributes
    ----------
    extent : tuple of str
        The contrasts that give the whole tumour.
    parts : tuple of str
        Those that give its parts. They are the same, unless this visit has a T1C and too many others have none.
    after_surgery : bool
    """

    extent: Contrasts
    parts: Contrasts
    after_surgery: bool = False

    @classmethod
    def from_json(cls, stored: Sequence) -> "Basis":
        return cls(tuple(stored[0]), tuple(stored[1]), bool(stored[2]))


def shared_contrasts(visits: Sequence[Collection[str]]) -> Contrasts:
    """Those that all visits have. Of four or more, one in four may lack a contrast that the others keep."""
    return tuple(name for name in CONTRASTS if sum(name not in own for own in visits) <= MOST_LACKING * len(visits))


def basis_for(
    own: Collection[str], visits: Sequence[Collection[str]], model: SegmentationModel, after_surgery: bool
) -> Basis:
    """For a visit with the contrasts `own`, among `visits`."""
    # Nothing that the others give up would make them like a visit with T1C alone.
    visits = [contrasts for contrasts in visits if shows_extent(contrasts)] or visits
    extent = _usable(own, shared_contrasts(visits), model)
    if "t1c" not in own or "t1c" in extent:
        return Basis(extent, extent, after_surgery)
    with_t1c = [contrasts for contrasts in visits if "t1c" in contrasts]
    return Basis(extent, _usable(own, shared_contrasts(with_t1c), model), after_surgery)


def _usable(own: Collection[str], shared: Contrasts, model: SegmentationModel) -> Contrasts:
    """The visit's share of `shared`, with as few of its other contrasts as the model needs to give the extent."""
    for extra in ((), ("flair",), ("t2",)):
        with suppress(GliomaError):
            if shows_extent(used := model.usable([name for name in own if name in (*shared, *extra)])):
                return used
    return model.usable(own)


def with_contrasts(study: Study, contrasts: Collection[str]) -> Study:
    channels = {name: scan.astype(np.float32, copy=False) for name, scan in study.channels.items() if name in contrasts}
    return replace(study, channels=channels)


def segment_by(
    basis: Basis,
    study: Study,
    options: SegmentOptions,
    earlier_tumour: sitk.Image | None = None,
    frame: str = "",
    progress: Progress = quiet,
) -> TumourField:
    """The other arguments are those of `segment_study`."""
    if basis.after_surgery:
        options = replace(options, operated=True)

    def segmented(contrasts: Contrasts, report: Progress) -> TumourField:
        return segment_study(with_contrasts(study, contrasts), options, earlier_tumour, frame, report)

    if basis.parts == basis.extent:
        return segmented(basis.extent, progress)
    whole, parted = segmented(basis.extent, span(progress, 0, 0.5)), segmented(basis.parts, span(progress, 0.5, 1))
    if parted.parts is None:
        return whole
    grid = Grid.of(parted.probability).including(Grid.of(whole.probability))
    parts = grid.sample_labels(parted.parts)
    # An enhancing lesion counts even where the other contrasts miss it.
    enhancing = grid.sample(parted.probability) * (parts == ENHANCING)
    note = f"The whole tumour is from {listed(basis.extent)}, which the visits share."
    cavity = np.zeros(grid.shape, bool) if parted.cavity is None else grid.sample_labels(parted.cavity) > 0
    return replace(
        parted,
        probability=grid.image(np.maximum(grid.sample(whole.probability), enhancing) * ~cavity),
        parts=grid.image(np.where(parts > 0, parts, np.uint8(OEDEMA))),
        cavity=grid.image(cavity) if cavity.any() else None,
        notes=(*parted.notes, note),
    )
