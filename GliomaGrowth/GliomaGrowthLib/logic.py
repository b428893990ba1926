"""GliomaGrowth without its panel: from the parameter node to a job, and from its result to the scene."""

from functools import partial
from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _

from GliomaGrowthLib import parts
from GliomaGrowthLib.liveGrowth import LiveGrowth
from GliomaGrowthLib.parameters import GliomaGrowthParameters, Model, TissueOrder
from GliomaLib.anatomy.tissue_maps import TISSUE_TITLES, tissue_in_name
from GliomaLib.core.contrasts import CONTRASTS
from GliomaLib.core.roles import TUMOUR_ROLES
from GliomaLib.errors import GliomaError
from GliomaLib.growth.patient import Patient
from GliomaLib.workflows.growing import GrowthInputs, GrowthResult, predict_growth
from GliomaSlicerLib.geometry import Node
from GliomaSlicerLib.job import Task, runAndWait
from GliomaSlicerLib.liveTumour import LiveTumour
from GliomaSlicerLib.moduleLogic import ModuleLogic
from GliomaSlicerLib.preselection import volumesByContrast
from GliomaSlicerLib.segments import segmentRoles
from GliomaSlicerLib.signatures import signature
from GliomaSlicerLib.visits import brainMaskImage, referenceScan, scanVolumes
from GliomaSlicerLib.volumes import imageOf, imagesOf, scanImages, volumesByName

_AUTOMATIC_RANGE_ML = 100


class GliomaGrowthLogic(ModuleLogic):
    parametersClass = GliomaGrowthParameters

    def _chosen(self, names: Any) -> dict[str, Node]:
        parameters = self.getParameterNode()
        return {name: volume for name in names if (volume := getattr(parameters, name))}

    def modelFile(self) -> Path | None:
        return Path(self.getParameterNode().modelFile) if self.getParameterNode().modelFile else None

    def preselect(self) -> None:
        """Take the newest tumour segmentation that has not been offered yet."""
        parameters = self.getParameterNode()
        for node in slicer.util.getNodesByClass("vtkMRMLSegmentationNode"):
            if (
                not node.GetAttribute("Glioma.Offered")
                and set(segmentRoles(node).values()) & set(TUMOUR_ROLES)
                and parts.defaultChoices(node)[0]
            ):
                node.SetAttribute("Glioma.Offered", "true")
                parameters.tumour = node
        self.fillFromTumour()

    def fillFromTumour(self) -> None:
        """When the tumour changes, so do its parts and scans: another study's must not be left behind."""
        parameters = self.getParameterNode()
        tumour = parameters.tumour
        if tumour is parameters.filledFrom:
            return
        with slicer.util.NodeModify(parameters.parameterNode):
            previous, parameters.filledFrom = parameters.filledFrom, tumour
            parameters.tumourPart, parameters.oedemaPart = parts.defaultChoices(tumour)
            if (live := LiveGrowth.of(parameters.growth)) and live.tumour is not tumour:
                parameters.growth = None
            if tumour is None:
                return
            own = scanVolumes(tumour) if tumour.IsA("vtkMRMLSegmentationNode") else {}
            sameStudy = previous is None or bool(own and own == self._chosen(CONTRASTS))
            named = {**(own or volumesByContrast()), **volumesByName(tissue_in_name)}
            for name in (*CONTRASTS, *TISSUE_TITLES):
                kept = getattr(parameters, name) if sameStudy else None
                fresh = named.get(name) if name in CONTRASTS or previous is None else None
                setattr(parameters, name, own.get(name) or kept or fresh)
            if not sameStudy:
                parameters.allTissues, parameters.age = None, 0

    def whyNotApply(self) -> str:
        parameters, maps = self.getParameterNode(), self._chosen(TISSUE_TITLES)
        if parameters.tumour is None:
            return _("Choose a tumour.")
        if not parameters.tumourPart:
            return _("Choose which segment or label grows.")
        if parameters.allTissues and maps:
            return _("Choose either three tissue maps or one that holds them all.")
        if parameters.allTissues and parameters.tissueOrder is TissueOrder.unstated:
            return _("State the order of the tissues.")
        if 0 < len(maps) < len(TISSUE_TITLES):
            return _("Choose all three tissue maps, or none.")
        if not (maps or parameters.allTissues or self._chosen(CONTRASTS)):
            return _("Choose a T1, or tissue maps.")
        return ""

    def inputs(self) -> GrowthInputs:
        self.fillFromTumour()
        if reason := self.whyNotApply():
            raise GliomaError(reason)
        parameters = self.getParameterNode()
        tissues = [imageOf(volume, TISSUE_TITLES[name]) for name, volume in self._chosen(TISSUE_TITLES).items()]
        order = tuple(TISSUE_TITLES)
        if parameters.allTissues:
            tissues, order = imagesOf(parameters.allTissues, _("The tissue volume")), parameters.tissueOrder.value
        segmented = LiveTumour.of(parameters.tumour)
        return GrowthInputs(
            parts.chosenLabels(parameters.tumour, parameters.tumourPart, parameters.oedemaPart),
            scanImages(self._chosen(CONTRASTS)),
            tissues,
            order,
            parameters.age or None,
            brainMaskImage(segmented.brainMask) if segmented else None,
            not parameters.skipChecks and (segmented is None or segmented.state["checks"]),
        )

    def _work(self, inputs: GrowthInputs, voxels: int, method: str, exact: bool, increase: int) -> Any:
        return partial(
            predict_growth,
            inputs,
            voxels,
            method,
            self.modelFile() if method == Model.cdm.value else None,
            exact,
            increase,
        )

    def growTask(self, voxels: int | None = None) -> Task:
        """Computes up to the slider's range, and shows `voxels`: by default as many as the tumour has."""
        inputs, parameters = self.inputs(), self.getParameterNode()
        tumour, size, voxelMl = parameters.tumour, Patient(inputs.labels).tumour_voxels, inputs.labels.grid.voxel_ml
        largest = round(parameters.largestMl / voxelMl) or max(2 * size, round(_AUTOMATIC_RANGE_ML / voxelMl))
        shown = min(size, largest) if voxels is None else voxels
        exact = parameters.largestMl > 0 or shown > largest
        scan, choices = referenceScan(self._chosen(CONTRASTS)), self._choices()

        def show(result: GrowthResult) -> LiveGrowth:
            live = LiveGrowth.add(result, tumour, scan, shown, choices)
            self.getParameterNode().growth = live.node
            return live

        return Task(
            self._work(inputs, max(largest, shown), parameters.model.value, exact, shown),
            show,
            [tumour],
            readsSegments=True,
        )

    def grow(self, voxels: int | None = None) -> LiveGrowth:
        """Apply, for scripts: it waits for the result."""
        live: LiveGrowth = runAndWait(self.growTask(voxels))
        return live

    def inputsOf(self, live: LiveGrowth) -> GrowthInputs:
        """The inputs, provided that they are still those of this prediction."""
        if reason := self.whyOutOfDate(live):
            raise GliomaError(reason)
        return self.inputs()

    def _choices(self) -> list[str]:
        parameters = self.getParameterNode()
        return [signature(parameters.tumour), parameters.tumourPart, parameters.oedemaPart]

    def whyOutOfDate(self, live: LiveGrowth) -> str:
        if live.tumour and live.tumour is self.getParameterNode().tumour and self._choices() == live.state["choices"]:
            return ""
        return _("The tumour has changed since this prediction was made. Click Apply again.")

    def regrowTask(self, live: LiveGrowth) -> Task:
        """For a CDM whose order depends on the size."""
        voxels = int(live.level)
        work = self._work(self.inputsOf(live), live.state["count"], live.state["method"], False, voxels)
        return Task(work, lambda result: live.update(result, voxels), [live.node, live.field])
