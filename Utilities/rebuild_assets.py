"""Rebuild everything in GliomaLib/assets. docs/development.md describes the data that it needs.

usage: python Utilities/rebuild_assets.py DATA_DIR TABLES_DIR [atlas contrasts paper cdm context network]
"""

import argparse
import os
import shutil
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

from GliomaLib.core.threads import SINGLE_THREADED_BLAS, in_threads

os.environ.update(SINGLE_THREADED_BLAS)

import numpy as np
import SimpleITK as sitk

from GliomaLib.anatomy import atlas
from GliomaLib.anatomy.atlas_building import Subject, build_atlas
from GliomaLib.anatomy.tissue_maps import TISSUE_TITLES
from GliomaLib.cli.printing import progress_bar
from GliomaLib.core.grids import Grid
from GliomaLib.core.progress import span
from GliomaLib.core.roles import TUMOUR_ROLES
from GliomaLib.evaluation.growth_evidence import measured
from GliomaLib.growth.cdm.training import PUBLISHED_RECIPES, fit_tissue_part, train_cdm
from GliomaLib.growth.models import load_cdm
from GliomaLib.imaging.cases import find_label_file, find_scans
from GliomaLib.imaging.label_files import read_truth
from GliomaLib.imaging.model_files import ASSETS
from GliomaLib.imaging.outputs import Output
from GliomaLib.imaging.tables import read_table, table_text
from GliomaLib.preparation import contrast_check
from GliomaLib.segmentation.context.training import train_cascade_model
from GliomaLib.segmentation.labelled_cases import find_labelled_cases
from GliomaLib.segmentation.models import save_segmentation_model
from GliomaLib.segmentation.network.learning import NetworkSettings, train_network_model
from GliomaLib.segmentation.random_forest.bagging import ForestSettings
from GliomaLib.segmentation.random_forest.training import train_random_forest
from GliomaLib.simulation.augmentation import with_acquisition_artefacts
from GliomaLib.workflows.growing import GrowthInputs
from GliomaLib.workflows.growth_pairs import infiltration_pair, read_pairs

# No round of the network sees these patients, so that choices can be made on them.
HELD_OUT = (
    *("BraTS-SSA-00014-000", "BraTS-SSA-00051-000", "BraTS-SSA-00096-000", "BraTS2021_01480", "brats_2013_pat0005_1"),
    *("Brats18_CBICA_AOZ_1", "Brats18_CBICA_AQQ_1", "Brats18_TCIA01_201_1", "Brats18_TCIA03_265_1"),
    *("TCGA-CS-6669", "TCGA-DU-7010", "TCGA-DU-8166", "TCGA-FG-5964", "TCGA-HT-7684", "TCGA-HT-8106"),
)
# Steps, rate, and the patches' side and number. Small patches learn the first things in half the time.
NETWORK_ROUNDS = (
    (4000, 1.0, 64, 4),
    (7400, 0.7, 80, 4),
    (1800, 0.25, 80, 4),
    (7000, 0.45, 80, 4),
    (1200, 0.6, 80, 8),
    (6400, 0.45, 80, 8),
    (7400, 0.5, 80, 8),
    (480, 0.07, 80, 8),
    (7300, 0.45, 80, 8),
    (600, 0.1, 80, 8),
    (540, 0.1, 80, 8),
    (8000, 0.45, 80, 8),
    (600, 0.08, 80, 8),
    (520, 0.06, 80, 8),
)
# Their holders moved the label file's header, or gave normal brain a label.
FOREIGN_HEADERS, NORMAL_BRAIN = ("BraTS-SSA-00230-000", "BraTS20_Training_369"), {"BraTS2021_01306": 4}


def asset(name):
    return Output(ASSETS / name, overwrite=True)


def training_cases(data, tables):
    # Unchecked, because the check for swapped contrasts is among the things being built.
    return find_labelled_cases(data / "train", table=tables / "cases.csv", checks=False)


def rebuild_atlas(data, tables, progress):
    def subject(case):
        study, labels = case.load(all_contrasts=True)
        return Subject.of(study, labels.on(study.grid).mask(*TUMOUR_ROLES))

    cases = training_cases(data, tables)
    subjects = in_threads(subject, cases, span(progress, 0, 0.4), "Reading cases")
    build_atlas(subjects, span(progress, 0.4, 1)).save(asset(atlas.ASSET), [case.name for case in cases])


def contrast_descriptions(cases, progress):
    """For each case: as it is, and degraded."""

    def describe(number):
        study, _ = cases[number].load(all_contrasts=True)
        degraded = with_acquisition_artefacts(study.channels, np.random.default_rng(number))
        return [contrast_check.describe(channels, study.brain) for channels in (study.channels, degraded)]

    return in_threads(describe, range(len(cases)), progress, "Describing contrasts")


def rebuild_contrasts(data, tables, progress):
    described = contrast_descriptions(training_cases(data, tables), progress)
    contrast_check.ContrastClassifier.fit(each for both in described for each in both).save(asset(contrast_check.ASSET))


def rebuild_paper(data, tables, progress):
    model = train_random_forest(training_cases(data, tables), ForestSettings(), progress=progress)
    save_segmentation_model(model, asset("paper.glioma"))


def rebuild_context(data, tables, progress):
    save_segmentation_model(
        train_cascade_model(training_cases(data, tables), progress=progress), asset("context.glioma")
    )


def tidied_cases(data, name, label_file, table=None):
    """A set of DATA_DIR, copied to DATA_DIR/tidied with label files that are fit to train on."""
    for source in sorted((data / name).iterdir()):
        folder = data / "tidied" / name / source.name
        if (folder / "seg.nii.gz").exists():
            continue
        folder.mkdir(parents=True, exist_ok=True)
        scans = [shutil.copy(path, folder) for path in find_scans(source).values()]
        labels = sitk.ReadImage(source / label_file, sitk.sitkUInt8)
        if source.name in FOREIGN_HEADERS:
            labels.CopyInformation(sitk.ReadImage(scans[0]))
        if source.name in NORMAL_BRAIN:
            labels = sitk.ChangeLabel(labels, {NORMAL_BRAIN[source.name]: 0})
        sitk.WriteImage(labels, folder / "seg.nii.gz")
    return find_labelled_cases(data / "tidied" / name, table=table, checks=False)


def network_cases(data, tables):
    extra = tidied_cases(data, "train-extra", "seg.nii.gz", tables / "train_extra.csv")
    return training_cases(data, tables) + extra + find_labelled_cases(data / "low-grade", checks=False)


def development_sets(data, tables):
    """The labelled patients that no round of the network has seen, but for `test`."""
    held_out = [case for case in network_cases(data, tables) if case.name in HELD_OUT]
    return {
        "held out": [case for case in held_out if case.folder.parent.name != "low-grade"],
        "held out, low-grade": [case for case in held_out if case.folder.parent.name == "low-grade"],
        "check": find_labelled_cases(tables / "check", table=tables / "cases.csv", checks=False),
        "low-grade-check": find_labelled_cases(data / "low-grade-check", checks=False),
    }


def rebuild_network(data, tables, progress):
    """From random weights, and then each round from the last one's.

    A second call resumes: DATA_DIR keeps each round's model, and a checkpoint of the one under way.
    """
    cases = [case for case in network_cases(data, tables) if case.name not in HELD_OUT]
    plaques, start = tidied_cases(data, "plaques", "lesions.nii.gz"), None
    paths = [data / f"network-round-{number}.glioma" for number in range(1, len(NETWORK_ROUNDS) + 1)]
    for seed, (path, (steps, *schedule)) in enumerate(zip(paths, NETWORK_ROUNDS, strict=True)):
        if not any(later.exists() for later in paths[seed:]):
            settings = NetworkSettings(steps, start is None, start, path.with_suffix(".checkpoint"), *schedule)
            report = span(progress, seed / len(paths), (seed + 1) / len(paths))
            save_segmentation_model(train_network_model(cases, settings, None, seed, report, plaques), path)
        start = path
    shutil.copy(start, ASSETS / "network.glioma")


def growth_table(data, tables):
    """The pairs, with SRI24's maps for those in its space. Their headers lost the origin, so the maps' is moved."""
    folder = data / "growth"
    for name in atlas.TISSUES:
        image = sitk.DICOMOrient(sitk.ReadImage(tables / "sri24" / f"{name}.nii.gz"), "LPS")
        image.SetOrigin((0, 0, 0))
        sitk.WriteImage(image, folder / f"sri24_{name}.nii.gz")
    rows = [row.cells for row in read_table(tables / "pairs.csv", ["patient"])]
    maps = {name: f"sri24_{name}.nii.gz" for name in atlas.TISSUES}
    Output(folder / "pairs.csv", overwrite=True).write_text(
        table_text([row | maps if row["dataset"].startswith("BraTS") else row for row in rows])
    )
    return folder / "pairs.csv"


def infiltration_scans(cases, tables):
    """Each case's core with SRI24's maps, in whose space BraTS's are, though their headers differ."""
    maps = [sitk.ReadImage(tables / "sri24" / f"{name}.nii.gz") for name in TISSUE_TITLES]

    def scan(case):
        labels = read_truth(find_label_file(case.folder), case.names)
        labels = labels.on(labels.grid.canonical())
        if labels.grid.size != Grid.of(maps[0]).size:  # Its holder cropped it, and so its place is unknown.
            return None
        placed = Grid.of(maps[0]).canonical().image(sitk.GetArrayViewFromImage(labels.image))
        inputs = GrowthInputs(replace(labels, image=placed), tissue_volumes=maps, checks=False)
        return infiltration_pair(case.name, case.patient, inputs)

    return list(filter(None, in_threads(scan, cases)))


def rebuild_cdm(data, tables, progress):
    """The published part keeps its weights, so that it adds the same voxels in every release."""
    pairs = read_pairs(growth_table(data, tables))
    scans = infiltration_scans(training_cases(data, tables), tables)
    train = partial(train_cdm, tissue_part=fit_tissue_part(scans))
    model = measured(train(pairs), pairs, train, ("ug", "gw", "front"), span(progress, 0, 0.6))
    published = measured(
        load_cdm().as_published(),
        pairs,
        lambda others: train_cdm(others, PUBLISHED_RECIPES).as_published(),
        progress=span(progress, 0.6, 1),
    )
    replace(model, published=replace(published, chances=None)).save(asset("cdm.glioma"))


STEPS = {
    "atlas": rebuild_atlas,
    "contrasts": rebuild_contrasts,
    "paper": rebuild_paper,
    "cdm": rebuild_cdm,
    "context": rebuild_context,
    "network": rebuild_network,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds train/, train-extra/, low-grade/, plaques/ and growth/")
    parser.add_argument("tables", type=Path, help="holds cases.csv, train_extra.csv, pairs.csv and sri24/")
    parser.add_argument("assets", nargs="*", default=list(STEPS))
    arguments = parser.parse_args()
    for step in arguments.assets:
        started = time.perf_counter()
        with progress_bar() as report:
            STEPS[step](arguments.data, arguments.tables, report)
        print(f"{step}: {time.perf_counter() - started:.0f} s", flush=True)
