"""The whole product on a synthetic phantom."""

from pathlib import Path

from GliomaLib.core.labels import LabelMap
from GliomaLib.core.progress import Progress, quiet, span
from GliomaLib.growth.growing import grow
from GliomaLib.growth.models import load_cdm
from GliomaLib.imaging.label_files import write_image, write_labels
from GliomaLib.imaging.outputs import write_text
from GliomaLib.reporting.growth_pictures import save_animation
from GliomaLib.reporting.pictures import captioned, save_picture
from GliomaLib.reporting.segment_pictures import key_slices
from GliomaLib.simulation.phantom import make_phantom
from GliomaLib.workflows.follow_up import Visit
from GliomaLib.workflows.growing import GrowthInputs, prepare_patient
from GliomaLib.workflows.report import ShownGrowth, report_html
from GliomaLib.workflows.segmenting import segment_with_study

GROWTH_VOXELS = 30_000
SYNTHETIC = "Synthetic phantom, not a patient"


def run_demo(out: Path, progress: Progress = quiet) -> LabelMap:
    """Make a phantom in `out`, segment it, grow the result and report on both. Returns the segmentation."""
    progress(0, "Making a synthetic phantom")
    scans = make_phantom().scans
    for name, image in scans.items():
        write_image(image, out / "phantom" / f"synthetic_{name}.nii.gz")

    field, study = segment_with_study(scans, progress=span(progress, 0.15, 0.5))
    labels = field.labels()
    write_labels(labels, out / "segmentation.nii.gz")
    save_picture(captioned(key_slices(labels, study), SYNTHETIC), out / "segmentation.png")

    inputs = GrowthInputs(labels, scans)
    patient = prepare_patient(inputs, span(progress, 0.5, 0.65), study)
    growth = grow(patient, load_cdm(), GROWTH_VOXELS)
    write_labels(growth.labels(), out / "growth.nii.gz")
    save_animation(patient, growth, out / "growth.gif", SYNTHETIC)

    visit = Visit(scans, labels, prepared=study)
    write_text(
        out / "report.html", report_html(visit, ShownGrowth(inputs, growth.labels()), SYNTHETIC, span(progress, 0.8, 1))
    )
    return labels
