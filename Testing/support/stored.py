"""The samples that store_samples.py has kept of each stored format."""

from GliomaLib.imaging.cases import find_scans, read_scans
from GliomaLib.imaging.label_files import read_labels
from GliomaLib.workflows.growing import GrowthInputs, predict_growth
from GliomaLib.workflows.segmenting import SegmentOptions, segment
from support.data import ROOT

KINDS = ("context", "paper", "cdm")
FOLDERS = sorted((ROOT / "Testing" / "stored").iterdir())


def result_of(folder, kind):
    model_file = folder / f"{kind}.glioma"
    if kind == "cdm":
        inputs = GrowthInputs(read_labels(folder / "seg.nii.gz"))
        return predict_growth(inputs, 700, model_file=model_file).growth.labels()
    return segment(read_scans(find_scans(folder)), SegmentOptions(model_file=model_file, checks=False)).labels()
