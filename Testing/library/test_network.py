"""The network's parts, against slow versions and known answers. None of this needs PyTorch."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from GliomaLib.core import threads
from GliomaLib.errors import GliomaError
from GliomaLib.segmentation.cleanup import near_misses
from GliomaLib.segmentation.models import load_segmentation_model, save_segmentation_model
from GliomaLib.segmentation.network import cleanup, learning
from GliomaLib.segmentation.network.architecture import BLOCK, REGIONS, layers
from GliomaLib.segmentation.network.inference import region_probabilities
from GliomaLib.segmentation.network.inputs import Shown, from_blocks, in_blocks, normalized, packed
from GliomaLib.segmentation.network.numpy_backend import NumpyNetwork
from GliomaLib.segmentation.network.shading import shaded_like
from GliomaLib.segmentation.relabeling import ENHANCING, NECROSIS, OEDEMA
from support.stored import RELEASE_0_2


@pytest.fixture(scope="module")
def model():
    return load_segmentation_model("network")


def ball(shape, centre, radius):
    return radius >= np.linalg.norm(np.indices(shape).T - centre, axis=-1).T


@pytest.mark.parametrize("name", ["stem", "down8", "up2_1", "rough"])
def test_a_layer_equals_a_plain_convolution_with_batch_normalization(model, name):
    layer = layers(model.widths)[name]
    tensor = np.random.default_rng(0).normal(size=(6, 10, 8, layer.inputs)).astype(np.float32)
    stored = {
        key.split("/")[1]: array.astype(float) for key, array in model.arrays.items() if key.startswith(f"{name}/")
    }
    kernels = stored["weight"].reshape(layer.outputs, *[layer.side] * 3, layer.inputs)
    padded = np.pad(tensor, [(int(layer.side == 3),) * 2] * 3 + [(0, 0)])
    stride = 2 if layer.side == 2 else 1
    expected = np.zeros((*(side // stride for side in tensor.shape[:3]), layer.outputs))
    for voxel in np.ndindex(expected.shape[:3]):
        window = padded[tuple(slice(stride * at, stride * at + layer.side) for at in voxel)]
        expected[voxel] = (kernels * window).sum(axis=(1, 2, 3, 4))
    if layer.activated:
        expected = (expected - stored["mean"]) / np.sqrt(stored["variance"] + 1e-5) * stored["scale"]
        expected = np.maximum(expected + stored["bias"], 0)
    else:
        expected += stored["bias"]
    assert expected.std() > 0.01
    np.testing.assert_allclose(NumpyNetwork(model.widths, model.arrays).layer(name, tensor), expected, atol=1e-4)


def test_packing_keeps_every_voxel_and_says_where_there_is_data():
    volumes = np.random.default_rng(0).uniform(1, 2, (2, 4, 6, 8)).astype(np.float32)
    volumes[1, 2:] = 0
    brain = np.ones(volumes.shape[1:], bool)
    brain[:, :, 0] = False
    shown = Shown([None, volumes[0], None, volumes[1]], brain)
    inputs = packed(shown, (2, 3, 4))
    np.testing.assert_array_equal(from_blocks(inputs[..., :32].reshape(2, 3, 4, 4, BLOCK))[1::2], volumes)
    np.testing.assert_array_equal(from_blocks(in_blocks(volumes)), volumes)
    assert inputs[0, 0, 0, 32:].tolist() == [0, 1, 0, 1, 0.5, 0, 0]
    assert inputs[1, 0, 1, 32:].tolist() == [0, 1, 0, 0, 1, 0, 0]
    told = packed(shown._replace(operated=True, earlier_tumour=volumes[1] > 0), (2, 3, 4))
    np.testing.assert_array_equal(told[..., :37], inputs[..., :37])
    assert told[:, 0, 1, 37:].tolist() == [[1, 1], [1, 0]]


def test_neither_the_scanners_units_nor_a_huge_tumour_shifts_the_healthy_brain():
    shape = (60, 60, 60)
    brain, tumour = np.ones(shape, bool), ball(shape, (30, 30, 30), 22)
    scan = np.random.default_rng(0).normal(100, 10, shape).astype(np.float32)
    plain = normalized(scan, brain)
    np.testing.assert_allclose(normalized(7 * scan + 50, brain), plain, atol=2e-3)
    assert tumour.mean() > 0.2
    assert np.abs(normalized(scan + 80 * tumour, brain) - plain)[~tumour].mean() < 0.15


def test_zeros_are_missing_data_in_a_slab_and_dark_tissue_in_a_spot():
    scan = np.random.default_rng(0).normal(100, 10, (40, 40, 40)).astype(np.float32)
    scan[30:], scan[10:13, 10:13, 10:13] = 0, 0
    result = normalized(scan, np.ones(scan.shape, bool))
    assert not result[30:].any()
    assert result[:30].all()
    assert result[11, 11, 11] < -3


def unevenly_lit_pair():
    """T1, T1C, the brain, and a tumour that takes up 3 spreads of contrast agent. T1C is brighter in the middle."""
    shape, random = (90, 100, 80), np.random.default_rng(0)
    brain, tumour = ball(shape, (45, 50, 40), 40), ball(shape, (50, 60, 30), 16)
    z, y, x = np.meshgrid(*[np.linspace(-1, 1, side) for side in shape], indexing="ij")
    t1 = random.normal(0, 1, shape)
    t1c = t1 + random.normal(0, 0.1, shape) + 1.5 * np.exp(-(z**2) - y**2 - x**2) + 0.5 * x + 3 * tumour
    return (t1 * brain).astype("f"), (t1c * brain).astype("f"), brain, tumour


def test_shading_is_taken_from_the_difference_of_t1c_and_t1_and_enhancement_is_left():
    t1, t1c, brain, tumour = unevenly_lit_pair()
    assert (t1c - t1)[brain & ~tumour].std() > 0.3
    added = t1c - shaded_like(t1, t1c)
    assert np.sqrt(np.mean((added - 3 * tumour)[brain] ** 2)) < 0.12  # The noise is 0.1.
    assert added[tumour].mean() == pytest.approx(3, abs=0.05)
    assert not added[~brain].any()


@pytest.mark.parametrize("slices", [0, 1, 6, 50])
def test_a_short_t1c_does_not_throw_t1_off_beyond_its_end(slices):
    t1, t1c, brain, _ = unevenly_lit_pair()
    t1c[:30], t1c[30 + slices :] = 0, 0
    assert np.abs(shaded_like(t1, t1c) - t1)[brain].max() < 1.8  # The most that the shading is anywhere


class BrightIsTumour:
    """A backend whose answer is known: tumour wherever FLAIR is bright."""

    def layer(self, name, tensor):
        if name == "stem":
            return tensor[..., 3 * BLOCK : 4 * BLOCK]
        if name == "down4":
            return ndimage.maximum_filter(tensor.max(-1), 2, origin=-1)[::2, ::2, ::2, None]
        if name == "rough":
            return np.repeat(20 * (tensor - 3), REGIONS, axis=-1)
        if name == "fine":
            return np.concatenate([20 * (tensor - 3)] * REGIONS + [np.zeros((*tensor.shape[:3], 4 * REGIONS))], -1)
        return 0 * (tensor[::2, ::2, ::2] if name in ("down8", "down16") else tensor)

    def doubled(self, tensor):
        return tensor.repeat(2, 0).repeat(2, 1).repeat(2, 2)


def test_both_looks_put_each_lesion_on_its_own_voxels_even_at_the_edge():
    shape = (50, 70, 44)
    lesions = ball(shape, (2, 3, 40), 7) | ball(shape, (30, 40, 15), 9) | ball(shape, (48, 68, 3), 4)
    flair = np.random.default_rng(0).uniform(90, 110, shape).astype(np.float32) + 200 * lesions
    brain = np.ones(shape, bool)
    regions = region_probabilities(BrightIsTumour(), Shown([None, None, None, normalized(flair, brain)], brain))
    np.testing.assert_allclose(regions, [lesions] * REGIONS, atol=1e-3)


def test_a_lesion_stays_if_enough_of_it_is_confident_and_otherwise_is_a_near_miss():
    shape = (40, 40, 120)
    sure, faint, speck = (ball(shape, (20, 20, x), radius) for x, radius in ((20, 8), (60, 10), (100, 2)))
    probability = (0.99 * sure + 0.7 * faint + 0.99 * speck).astype(np.float32)
    probability[20, 21, 62] = 0.8
    kept = cleanup.keep_confident_lesions(probability)
    np.testing.assert_array_equal(kept > 0, sure)
    [(voxel, peak)] = near_misses(probability, kept)
    assert (voxel.tolist(), peak) == ([20, 21, 62], pytest.approx(0.8))


@pytest.mark.parametrize(("radius", "is_kept"), [(5.5, True), (4, False)])
def test_a_second_lesion_stays_if_a_tenth_of_it_is_confident(radius, is_kept):
    sure, faint, centre = (ball((40, 40, 90), (20, 20, x), each) for x, each in ((20, 8), (60, 10), (60, radius)))
    kept = cleanup.keep_confident_lesions((0.99 * sure + 0.7 * faint + 0.25 * centre).astype(np.float32))
    np.testing.assert_array_equal(kept > 0, sure | (faint & is_kept))


@pytest.mark.parametrize(("faint", "confident", "middle"), [(6, 5, ENHANCING), (1, 1, NECROSIS), (6, 3, NECROSIS)])
def test_parts_nest_and_neither_a_speck_nor_a_faint_patch_enhances(faint, confident, middle):
    regions = np.array([ball((40, 40, 40), (20, 20, 20), each) for each in (15, 10, confident, -1)], np.float32)
    regions[2] = np.maximum(regions[2], 0.6 * ball((40, 40, 40), (20, 20, 20), faint))
    parts = cleanup.label_parts(regions, regions[0])
    assert parts[20, 20, [20, 28, 33, 38]].tolist() == [middle, NECROSIS, OEDEMA, 0]


def test_the_number_of_threads_changes_no_bit(model, monkeypatch):
    tensor = np.random.default_rng(0).normal(size=(12, 30, 30, model.widths[1])).astype(np.float32)
    results = []
    for count in (1, 5):
        monkeypatch.setattr(threads, "THREADS", count)
        results.append(NumpyNetwork(model.widths, model.arrays).layer("down4_0", tensor))
    np.testing.assert_array_equal(*results)


def test_it_uses_every_scan_that_it_knows_and_needs_more_than_t1(model):
    assert model.usable(["flair", "t1"]) == ("t1", "flair")
    assert replace(model, contrasts=("t1c", "flair")).usable(["t1", "t1c", "t2", "flair"]) == ("t1c", "flair")
    assert model.usable(["t1c"]) == ("t1c",)
    with pytest.raises(GliomaError, match="needs FLAIR, T2 or T1C"):
        model.usable(["t1"])


def test_a_network_of_0_2_ignores_the_new_inputs_and_is_not_trusted_with_t1c_alone():
    old = load_segmentation_model(path=RELEASE_0_2 / "network.glioma")
    assert old.arrays["stem/weight"][:, :37].any(axis=0).all() and not old.arrays["stem/weight"][:, 37:].any()
    assert old.surgery_blind and not load_segmentation_model().surgery_blind
    with pytest.raises(GliomaError, match="needs FLAIR or T2"):
        old.usable(["t1", "t1c"])


@pytest.mark.parametrize(
    "damage",
    [
        lambda arrays: arrays.pop("stem/bias"),
        lambda arrays: arrays.update({"fine/weight": arrays["fine/weight"][1:]}),
        lambda arrays: arrays.update({"stem/variance": -arrays["stem/variance"]}),
        lambda arrays: arrays.update({"stem/mean": arrays["stem/mean"] * np.nan}),
    ],
)
def test_a_damaged_model_file_is_refused(model, damage, tmp_path):
    arrays = dict(model.arrays)
    damage(arrays)
    save_segmentation_model(replace(model, arrays=arrays), tmp_path / "bad.glioma")
    with pytest.raises(GliomaError, match="is damaged"):
        load_segmentation_model(path=tmp_path / "bad.glioma")


@pytest.mark.parametrize("command", ["train segment --out m.glioma", "evaluate segment --folds 2 --out scores"])
def test_without_pytorch_training_says_what_to_install_and_trains_nothing_else(
    glioma, phantom_folder, command, tmp_path, monkeypatch
):
    monkeypatch.setattr(learning, "find_spec", lambda name: None)
    monkeypatch.chdir(tmp_path)
    for name in "ab":
        shutil.copytree(phantom_folder, tmp_path / "cases" / name)
    assert 'pip install ".[train]"' in glioma(*command.split(), "cases", code=2).err
    assert not list(tmp_path.glob("*.glioma"))
