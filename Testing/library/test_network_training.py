"""Training the network, and NumPy against PyTorch. These need the `train` extra."""

import shutil

import numpy as np
import pytest
import SimpleITK as sitk

torch = pytest.importorskip("torch")

import GliomaLib
from GliomaLib.core.study import Study
from GliomaLib.errors import GliomaError
from GliomaLib.imaging.cases import find_scans, read_scans
from GliomaLib.imaging.label_files import write_labels
from GliomaLib.measures.overlap import dice
from GliomaLib.preparation.pipeline import prepare_study
from GliomaLib.segmentation.models import load_segmentation_model
from GliomaLib.segmentation.network.architecture import BLOCK, CAVITY, CORE, ENHANCING, OPERATED, WHOLE
from GliomaLib.segmentation.network.inference import region_probabilities
from GliomaLib.segmentation.network.inputs import Shown, unsaturated
from GliomaLib.segmentation.network.numpy_backend import NumpyNetwork
from GliomaLib.segmentation.network.training import fitting, scanners, surgery, tumours
from GliomaLib.segmentation.network.training.batches import RIM_MM, draw_batch, lesson
from GliomaLib.segmentation.network.training.curriculum import Curriculum
from GliomaLib.segmentation.network.training.examples import Example
from GliomaLib.segmentation.network.training.module import TorchNetwork
from GliomaLib.segmentation.network.training.patches import FLAIR, T1C, cut_patch
from support.data import check_case
from support.stored import RELEASE_0_2

TINY = {"patches": 2, "patch_mm": 48, "widths": (8, 8, 8, 8)}
NO_CAVITY = np.zeros((64, 64, 64), bool)


def study_with_blob(seed):
    """Channels, brain, and nested regions: FLAIR is bright in the whole tumour, and T1C in its middle."""
    random = np.random.default_rng(seed)
    offsets = np.indices((64, 64, 64)).T - random.uniform(26, 38, 3)
    radius = np.linalg.norm(offsets * random.uniform(0.8, 1.3, 3), axis=-1).T
    regions = np.add.reduce([radius < 13, radius < 8, radius < 8], dtype=np.uint8)
    channels = {
        name: (random.normal(100, 8, radius.shape) + 60 * (regions >= depth)).astype(np.float32)
        for name, depth in (("flair", 1), ("t1c", 3))
    }
    return channels, np.ones(radius.shape, bool), regions


@pytest.fixture(scope="module")
def examples():
    return [Example.of(*study_with_blob(seed), NO_CAVITY, has_parts=True) for seed in range(3)]


def patch_of(example, seed):
    return cut_patch(example, example.centres["core"].mean(axis=0).astype(int), 48, np.random.default_rng(seed))


class InTorch:
    def __init__(self, model):
        self.network = TorchNetwork(model.widths).eval()
        self.network.load_arrays(model.arrays)

    def layer(self, name, tensor):
        with torch.no_grad():
            return self.network.layer(name, torch.tensor(tensor)[None])[0].numpy()

    def doubled(self, tensor):
        return self.network.doubled(torch.tensor(tensor)[None])[0].numpy()


def test_numpy_equals_pytorch_on_a_real_case():
    model, study = load_segmentation_model("network"), prepare_study(read_scans(find_scans(check_case())))
    ours, theirs = (
        region_probabilities(backend, Shown.of(study))
        for backend in (NumpyNetwork(model.widths, model.arrays), InTorch(model))
    )
    *tumour, cavity = (ours > 0.5).sum(axis=(1, 2, 3))
    assert min(tumour) > 10_000 and cavity == 0
    print("Largest difference:", np.abs(ours - theirs).max())
    assert np.abs(ours - theirs).max() < 1e-3


def test_labels_turn_and_flip_with_their_scans(examples):
    random = np.random.default_rng(0)
    for _ in range(20):
        patch = cut_patch(examples[0], examples[0].centres["core"][0], 48, random)
        assert dice(patch.contrasts[3].numpy() > 2.4, patch.regions[0].numpy() > 0.5) > 0.9


def test_turning_a_patch_keeps_the_light_of_a_thin_bright_ring_as_resampling_a_scan_does():
    channels, brain, regions = study_with_blob(0)
    ring = (regions == 3) & (np.indices(regions.shape)[0] % 3 == 0)
    channels["t1c"] += 200 * ring - 60 * (regions == 3)
    example = Example.of(channels, brain, np.where(ring, 3, np.minimum(regions, 2)), NO_CAVITY, has_parts=True)
    for seed in range(8):
        patch = patch_of(example, seed)
        light = unsaturated(patch.contrasts[T1C].numpy())[patch.regions[CORE] > 0].sum()
        assert light / patch.regions[ENHANCING].sum().item() == pytest.approx(200 / 8, rel=0.15)


def test_a_rescan_has_the_labels_of_the_patch_before_it_and_other_scans(examples):
    batches = [draw_batch(Curriculum(examples), 3, 48, np.random.default_rng(seed)) for seed in range(8)]
    assert {tuple(batch.rescans.tolist()) for batch in batches} == {(False, True, False), (False, False, False)}
    for batch in batches:
        if batch.rescans.any():
            assert batch.fine[0].any() and torch.equal(batch.fine[0], batch.fine[1])
            assert not torch.equal(batch.inputs[0], batch.inputs[1])


def test_a_rescan_is_faulted_for_another_volume_and_not_for_another_place():
    logits, weights = torch.full((2, 10, 10, 10, 4, BLOCK), -30.0), torch.ones(10, 10, 10, 4, 1)
    logits[0, :4] = logits[1, 1:5] = 30
    assert fitting.volume_change(logits, weights) == pytest.approx(0, abs=1e-6)
    logits[1, 5, :, :, ENHANCING] = 30
    assert fitting.volume_change(logits, weights) == pytest.approx(1 / 4.5 / 4, rel=0.01)
    weights[..., ENHANCING, :] = 0
    assert fitting.volume_change(logits, weights) == pytest.approx(0, abs=1e-6)


def test_a_case_without_parts_teaches_none_inside_its_tumour():
    channels, brain, regions = study_with_blob(0)
    example = Example.of(channels, brain, np.minimum(regions, 1), NO_CAVITY, has_parts=False)
    batch, inner = draw_batch(Curriculum([example]), 24, 48, np.random.default_rng(0)), slice(RIM_MM // 2, -RIM_MM // 2)
    inputs, known = batch.inputs[:, inner, inner, inner], batch.fine_weights[..., 0]
    tumour, bright = batch.fine[..., WHOLE, :].amax(-1) > 0, inputs[..., BLOCK : 2 * BLOCK].amax(-1) > 2
    assert (tumour & bright).sum() > 1000
    assert known[..., WHOLE].all()
    assert not known[..., CORE][tumour].any()
    assert not known[..., ENHANCING][tumour & bright].any()
    assert known[..., CORE][~tumour].any()


@pytest.mark.parametrize("seed", range(6))
def test_only_a_network_that_is_told_of_surgery_is_taught_that_tumour_has_gone(examples, seed):
    before = patch_of(examples[0], seed).regions[WHOLE] > 0.99
    told, untold, cystic = (patch_of(examples[0], seed) for _ in range(3))
    surgery.operate(told, np.random.default_rng(seed), resects=True)
    surgery.resect_untold(untold, np.random.default_rng(seed))
    surgery.add_doubtful_cyst(cystic, np.random.default_rng(seed))
    assert (told.regions[CAVITY] > 0.5).sum() > 100 and (told.regions[WHOLE] + told.regions[CAVITY]).max() < 1.001
    assert lesson(told).inputs[..., OPERATED].any()
    for patch in (untold, cystic):
        assert (patch.regions[CAVITY] > 0.5).sum() > 100 and (patch.regions[WHOLE][before] > 0.98).all()
        assert not lesson(patch).inputs[..., OPERATED:].any()


@pytest.mark.parametrize("seed", range(6))
def test_a_cyst_that_is_taught_as_a_cavity_leaves_its_wall_enhancing(examples, seed):
    patch = patch_of(examples[0], seed)
    surgery.recur_as_cyst(patch, np.random.default_rng(seed))
    assert patch.operated and (patch.regions[CAVITY] > 0.5).sum() > 100 and (patch.regions[ENHANCING] > 0.5).sum() > 100
    assert (patch.regions[WHOLE] + patch.regions[CAVITY]).max() < 1.001


def test_a_diffuse_margin_is_labelled_where_it_is_painted_and_is_no_core(examples):
    patch = patch_of(examples[0], 0)
    before, regions = patch.contrasts[FLAIR].clone(), patch.regions.clone()
    tumours.infiltrate(patch, np.random.default_rng(0))
    added, margin = patch.contrasts[FLAIR] - before, (patch.regions[WHOLE] > 0.5) & (regions[WHOLE] == 0)
    assert margin.sum() > 1000 and added[margin].mean() > 1 and not added[patch.regions[WHOLE] == 0].any()
    assert torch.equal(patch.regions[CORE:], regions[CORE:]) and (patch.regions[WHOLE] >= regions[WHOLE]).all()


def test_a_pasted_tumour_is_shrunk_together_with_its_labels(examples):
    channels, brain, regions = study_with_blob(5)
    healthy = {name: scan - 60 * (regions >= (1 if name == "flair" else 3)) for name, scan in channels.items()}
    host = Example.of(healthy, brain, 0 * regions, NO_CAVITY, has_parts=True)
    for seed in range(4):
        patch = cut_patch(host, np.full(3, 32), 48, np.random.default_rng(seed))
        tumours.paste_tumour(patch, examples[0], 3, np.random.default_rng(seed))
        assert 800 < patch.regions[WHOLE].sum() < 3300
        assert dice(patch.contrasts[3].numpy() > 2.4, patch.regions[WHOLE].numpy() > 0.5) > 0.85


@pytest.mark.parametrize("change", [scanners.haze, scanners.resample, scanners.vary_weighting])
def test_another_scanner_changes_the_scans_only_where_they_have_data(examples, change):
    patch = patch_of(examples[0], 0)
    patch.contrasts[FLAIR, :10] = 0
    before, regions = patch.contrasts.clone(), patch.regions.clone()
    change(patch, np.random.default_rng(0))
    assert not patch.contrasts[before == 0].any() and torch.equal(patch.regions, regions)
    assert all((patch.contrasts[index] - before[index]).abs().mean() > 0.005 for index in patch.given)


def test_haze_brightens_healthy_brain_and_spares_the_tumour(examples):
    patch = patch_of(examples[0], 0)
    before = patch.contrasts[FLAIR].clone()
    scanners.haze(patch, np.random.default_rng(0))
    added = patch.contrasts[FLAIR] - before
    assert added[patch.regions[WHOLE] == 0].mean() > 0.1 and not added[patch.regions[CORE] > 0].any()


def test_plaques_are_shown_and_are_never_tumour(examples):
    channels, brain, regions = study_with_blob(0)
    plaques = Example.of(channels, brain, np.minimum(regions, 1), NO_CAVITY, has_parts=False)
    for seed in range(4):
        patch = Curriculum(examples, [plaques])._plaque_patch(48, np.random.default_rng(seed))
        assert not patch.regions.any() and patch.contrasts[3].max() > 2


def test_it_learns_from_scratch_to_segment_an_unseen_case(examples):
    arrays = fitting.fit(Curriculum(examples), fitting.Schedule(200, **TINY))
    channels, brain, regions = study_with_blob(9)
    found = (
        region_probabilities(NumpyNetwork(TINY["widths"], arrays), Shown.of(Study(None, channels, brain, None, ())))
        > 0.5
    )
    assert dice(found[0], regions >= 1) > 0.9
    assert dice(found[2], regions >= 3) > 0.8


def test_a_resumed_run_ends_with_the_same_weights(examples, tmp_path, monkeypatch):
    monkeypatch.setattr(fitting, "_CHECKPOINT_STEPS", 3)
    examples = Curriculum(examples)
    schedule, checkpoint, steps = fitting.Schedule(8, **TINY), tmp_path / "run.checkpoint", []

    def interrupt(fraction, step):
        if fraction > 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fitting.fit(examples, schedule, None, checkpoint, "a", interrupt)
    with pytest.raises(GliomaError, match="other cases or settings"):
        fitting.fit(examples, schedule, None, checkpoint, "b")
    resumed = fitting.fit(examples, schedule, None, checkpoint, "a", lambda fraction, step: steps.append(step))
    assert len(steps) == 5
    for name, array in fitting.fit(examples, schedule).items():
        np.testing.assert_array_equal(resumed[name], array)


def test_the_command_fine_tunes_the_shipped_model_and_keeps_a_file_that_is_no_checkpoint(glioma, phantom, tmp_path):
    case, out = tmp_path / "cases" / "one", tmp_path / "site.glioma"
    case.mkdir(parents=True)
    for name in ("t1c", "flair"):
        sitk.WriteImage(phantom.scans[name], case / f"{name}.nii")
    write_labels(phantom.truth, case / "seg.nii")
    command = ("train", "segment", case.parent, "--steps", 2, "--out", out)
    (mine := tmp_path / "site.glioma.checkpoint").write_text("mine")
    assert "no checkpoint" in glioma(*command, code=2).err
    assert mine.read_text() == "mine"
    mine.unlink()

    glioma(*command)
    tuned, shipped = load_segmentation_model(path=out), load_segmentation_model("network")
    assert tuned.training["cases"] == [*shipped.training["cases"], "one"]
    assert 0 < np.abs(tuned.arrays["stem/bias"] - shipped.arrays["stem/bias"]).max() < 0.01
    found = GliomaLib.segment(case, model=out).labels().image
    assert dice(*(sitk.GetArrayFromImage(image) > 0 for image in (found, phantom.truth.image))) > 0.85


def test_a_network_of_0_2_can_be_fine_tuned(phantom_folder, tmp_path):
    shutil.copytree(phantom_folder, tmp_path / "cases" / "one")
    old = load_segmentation_model(path=RELEASE_0_2 / "network.glioma")
    GliomaLib.train_segmentation(tmp_path / "cases", steps=2, start=RELEASE_0_2 / "network.glioma").save(
        tmp_path / "m.glioma"
    )
    tuned = load_segmentation_model(path=tmp_path / "m.glioma")
    assert tuned.surgery_blind and not tuned.t1c_suffices
    assert 0 < np.abs(tuned.arrays["stem/bias"] - old.arrays["stem/bias"]).max() < 0.01


def test_a_labelled_cavity_is_taught_as_one():
    channels, brain, regions = study_with_blob(0)
    example = Example.of(channels, brain, np.zeros_like(regions), regions == 3, has_parts=True)
    for seed in range(4):
        patch = cut_patch(example, example.centres["tumour"][0], 48, np.random.default_rng(seed))
        assert dice(patch.contrasts[1].numpy() > 2.4, patch.regions[CAVITY].numpy() > 0.5) > 0.85
        assert patch.operated and not patch.regions[:CAVITY].any()
