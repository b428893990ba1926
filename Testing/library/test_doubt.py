"""What the model is unsure of reaches the page, and what a detector can settle does not."""

from dataclasses import replace

import numpy as np
import pytest

from GliomaLib.core.provenance import NO_ENHANCEMENT
from GliomaLib.core.study import Study
from GliomaLib.segmentation import field as fields
from GliomaLib.segmentation.field import DOUBTFUL, PARTS_DOUBTFUL, Source, field_of, without_settled_doubt
from GliomaLib.segmentation.relabeling import ENHANCING, OEDEMA, Prediction
from GliomaLib.workflows.labelled_study import LabelledStudy
from GliomaLib.workflows.report import report_html
from support.shapes import centred_grid, ellipsoid

GRID = centred_grid(30)
BALL, BRAIN = ellipsoid(GRID, 8), np.ones(GRID.shape, bool)


def labels_of(probability=1.0, part=ENHANCING, method="network", parts_doubt=()):
    study = Study(GRID, dict.fromkeys(("t1c", "flair"), BRAIN.astype(np.float32)), BRAIN, GRID, ())
    prediction = Prediction(np.float32(probability) * BALL, BALL, np.uint8(part) * BALL, ("t1c", "flair"))
    prediction = replace(prediction, parts_doubt=parts_doubt)
    return field_of(prediction, study, 0.5, Source(method, prediction.contrasts)).labels()


@pytest.mark.parametrize(
    ("probability", "method", "warned"),
    [
        *((0.9, "network", False), (0.7, "network", True), (0.3, "network", False)),
        *((0.7, "context", True), (0.7, "paper", False), (0.6, "paper", True)),
    ],
)
def test_the_models_doubt_is_on_the_page_until_a_person_has_checked(probability, method, warned):
    labels = labels_of(probability, method=method)
    assert (DOUBTFUL.message in report_html(LabelledStudy({}, labels))) == warned
    checked = replace(labels, provenance=labels.provenance.checked_now("A reader"))
    assert DOUBTFUL.message not in report_html(LabelledStudy({}, checked))


@pytest.mark.parametrize(("probability", "warning"), [(0.99, PARTS_DOUBTFUL), (0.7, DOUBTFUL)])
def test_doubt_of_the_parts_alone_does_not_question_the_tumour(probability, warning):
    provenance = labels_of(probability, parts_doubt=(0.3, 0.3)).provenance
    assert provenance.warnings == (warning,)
    assert not without_settled_doubt(provenance.checked_now("A reader")).warnings


@pytest.mark.parametrize(
    ("part", "lacks", "warned"), [(OEDEMA, True, True), (OEDEMA, False, False), (ENHANCING, True, False)]
)
def test_the_agent_is_questioned_only_where_the_scan_seems_to_lack_it(monkeypatch, part, lacks, warned):
    monkeypatch.setattr(fields, "lacks_agent", lambda study: lacks)
    assert (NO_ENHANCEMENT in labels_of(part=part).provenance.warnings) == warned
