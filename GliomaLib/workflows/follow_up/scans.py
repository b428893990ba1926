"""One visit's scans: read and prepared only if they are needed, and kept at one byte a voxel."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import SimpleITK as sitk

from GliomaLib.core.field_of_view import FieldOfView
from GliomaLib.core.grids import Grid, NiftiForms
from GliomaLib.core.progress import Progress, quiet
from GliomaLib.core.provenance import Caveat
from GliomaLib.core.study import Study
from GliomaLib.errors import GliomaError
from GliomaLib.imaging.dicom_seg import frame_of
from GliomaLib.preparation.contrast_agent import lacks_agent
from GliomaLib.preparation.contrast_check import check_distinct
from GliomaLib.preparation.pipeline import prepare_study
from GliomaLib.workflows.follow_up.store import Arrays, Store
from GliomaLib.workflows.follow_up.visits import Visit

_RANGE_PERCENTILES = (0.01, 99.99)


@dataclass
class ScanReader:
    visit: Visit
    store: Store
    progress: Progress = quiet

    @cached_property
    def prepared(self) -> tuple[Study, str]:
        """The study in full precision, and its `frame_of`."""
        visit, read = self.visit, self.visit.read()
        if visit.prepared:
            return visit.prepared, frame_of(read.images)
        images = _without_copy_of_t1(read.images)
        labelled_on = visit.labels.placed_on(images.values()).grid if visit.labels else None
        try:
            study = prepare_study(images, read.brain_mask, visit.options.checks, self.progress, labelled_on)
        except GliomaError as error:
            raise error.within(visit.title) from error
        return study, frame_of(images)

    def compact(self) -> Study:
        """At one byte a voxel, which is enough to register the study, to check labels against it and to picture it."""
        return _study_from(self.store.kept(self._inputs("study"), lambda: _study_arrays(self.prepared[0])))

    @cached_property
    def contrasts(self) -> tuple[str, ...]:
        """Those that can be used: a T1C without contrast agent is none."""

        def usable() -> Arrays:
            study = self.prepared[0]
            no_agent = "t1c" in study.channels and self.visit.options.checks and lacks_agent(study)
            return {"names": np.array([name for name in study.channels if not (no_agent and name == "t1c")], str)}

        return tuple(self.store.kept(self._inputs("contrasts"), usable)["names"].tolist())

    def expected_contrasts(self) -> tuple[str, ...]:
        """`contrasts`, as far as they are known without reading the scans."""
        return self.contrasts if self.store.known(self._inputs("contrasts")) else self.visit.contrasts

    def _inputs(self, what: str) -> tuple[object, ...]:
        return what, self.visit.key, self.visit.options.checks


def _without_copy_of_t1(images: Mapping[str, sitk.Image]) -> Mapping[str, sitk.Image]:
    """T1 given as T1C too is a T1C without agent, and no reason to refuse a whole timeline."""
    try:
        check_distinct({name: images[name] for name in ("t1", "t1c") if name in images})
    except GliomaError:
        return {name: image for name, image in images.items() if name != "t1c"}
    return images


def _study_arrays(study: Study) -> dict[str, np.ndarray]:
    views = {name: (view.normals.tolist(), view.offsets.tolist()) for name, view in study.fields_of_view.items()}
    facts = {
        "contrasts": list(study.channels),
        "grids": [_grid_as_json(grid) for grid in (study.grid, study.users_grid)],
        "notes": study.notes,
        "warnings": [asdict(warning) for warning in study.warnings],
        "views": views,
    }
    channels = {name: _as_bytes(scan) for name, scan in study.channels.items()}
    return {"facts": np.array(json.dumps(facts)), "brain": study.brain, **channels}


def _study_from(arrays: Arrays) -> Study:
    facts = json.loads(str(arrays["facts"]))
    grid, users_grid = map(_grid_from_json, facts["grids"])
    return Study(
        grid,
        {name: arrays[name] for name in facts["contrasts"]},
        arrays["brain"],
        users_grid,
        tuple(facts["notes"]),
        tuple(Caveat(**warning) for warning in facts["warnings"]),
        {name: FieldOfView(*map(np.array, view)) for name, view in facts["views"].items()},
    )


def _as_bytes(scan: np.ndarray) -> np.ndarray:
    """From 1 to 255, and 0 where the scan has no data."""
    sample = scan[::2, ::2, ::2]
    low, high = np.percentile(sample[sample != 0], _RANGE_PERCENTILES)
    low = min(low, 0)
    scaled = (scan - np.float32(low)) * np.float32(255 / (high - low or 1))
    return np.asarray(np.rint(scaled).clip(1, 255).astype(np.uint8) * (scan != 0))


def _grid_as_json(grid: Grid) -> list[Any]:
    return [list(map(int, grid.size)), grid.origin.tolist(), grid.axes.tolist(), grid.forms and grid.forms.text()]


def _grid_from_json(stored: list[Any]) -> Grid:
    size, origin, axes, forms = stored
    return Grid(tuple(size), np.array(origin), np.array(axes), NiftiForms.parse(forms) if forms else None)
