"""The self-test that Slicer runs. It needs no download and no main window."""

import numpy as np
import slicer
import slicer.ScriptedLoadableModule

from GliomaGrowthLib.parameters import Model
from GliomaLib.core.roles import Role
from GliomaSlicerLib.job import waitWhile
from GliomaSlicerLib.sampleData import loadPhantom


class GliomaGrowthTest(slicer.ScriptedLoadableModule.ScriptedLoadableModuleTest):
    def setUp(self) -> None:
        slicer.mrmlScene.Clear()
        self.panel = slicer.util.getModuleWidget("GliomaGrowth")
        loadPhantom(withTumour=True)
        self.panel.enter()

    def apply(self, model: Model) -> None:
        self.panel.parameters.model = model
        self.panel.ui.applyButton.click()
        waitWhile(lambda: self.panel.job is not None)
        self.assertIsNotNone(self.panel.live, self.panel.ui.statusLabel.text)
        self.assertEqual(self.panel.live.state["method"], model.value, self.panel.ui.statusLabel.text)

    def test_thePapersModelsAddExactlyTheSlidersSize(self) -> None:
        for model in (Model.ug, Model.gw, Model.cdm):
            self.apply(model)
            self.panel.ui.sizeSlider.value = 12_345
            self.assertEqual(np.count_nonzero(self.panel.live.labels().mask(Role.ADDED)), 12_345)

    def test_theAnimationBecomesASequence(self) -> None:
        self.apply(Model.front)
        self.panel.ui.sizeSlider.value = 2000
        sequence = self.panel.live.exportSequence().GetMasterSequenceNode()
        self.assertEqual(
            [sequence.GetNthIndexValue(index) for index in (0, sequence.GetNumberOfDataNodes() - 1)], ["0", "2000"]
        )
