import io
import json
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from GliomaLib.errors import GliomaError
from GliomaLib.growth.cdm.model import CdmModel
from GliomaLib.growth.models import load_cdm
from GliomaLib.imaging.model_files import ASSETS
from GliomaLib.segmentation.models import load_segmentation_model, save_segmentation_model
from GliomaLib.segmentation.random_forest.voting import majority_vote


@pytest.fixture(scope="module")
def small_models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    paper, context = load_segmentation_model("paper"), load_segmentation_model("context")
    save_segmentation_model(replace(paper, trees=paper.trees[:2], training={}), folder / "paper")
    save_segmentation_model(replace(context, cascades=context.cascades[-1:], training={}), folder / "context")
    replace(load_cdm(), training={}).save(folder / "cdm")
    return folder


def rewrite(source, target, change):
    with zipfile.ZipFile(source) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    change(members)
    with zipfile.ZipFile(target, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return target


def load_and_use(kind, path):
    model = load_cdm(path) if kind == "cdm" else load_segmentation_model(None, path)
    random = np.random.default_rng(0)
    if isinstance(model, CdmModel):
        return random.random((50, len(model.features))) @ model.weights[:-1]
    if kind == "paper":
        return majority_vote(model.trees, random.uniform(200, 1200, (50, 16)))
    stage = model.cascades[0].stages[0]
    return stage.classifiers[0].probability(random.random((len(stage.features), 50), np.float32))


@settings(max_examples=300)
@given(
    st.sampled_from(["paper", "context", "cdm"]),
    st.sampled_from(["file", "cut", "member", "header", "json"]),
    st.integers(0, 10**6),
)
def test_a_fuzzed_model_is_refused_or_safe_to_run(small_models, kind, damage, seed):
    random, path = np.random.default_rng(seed), small_models / "damaged"

    def scrambled(content, within):
        content = bytearray(content)
        for position in random.integers(min(within, len(content)), size=random.integers(1, 6)):
            content[position] = random.integers(256)
        return content

    def change(members):
        if damage == "json":
            metadata = json.loads(members["metadata.json"])
            junk = [None, -1, 1e308, "x", [], {}, [[]], ["t9"], True, 3.0]
            metadata[random.choice(list(metadata))] = junk[random.integers(len(junk))]
            members["metadata.json"] = json.dumps(metadata)
        else:
            name = random.choice(list(members))
            members[name] = scrambled(members[name], 128 if damage == "header" else 10**9)

    content = (small_models / kind).read_bytes()
    if damage in ("file", "cut"):
        path.write_bytes(scrambled(content, 10**9) if damage == "file" else content[: random.integers(len(content))])
    else:
        rewrite(small_models / kind, path, change)
    try:
        assert len(load_and_use(kind, path)) == 50
    except GliomaError as error:
        assert str(path) in str(error)


def test_a_pickled_array_is_never_unpickled(small_models, tmp_path):
    stream = io.BytesIO()
    np.save(stream, np.array([print], object), allow_pickle=True)
    with pytest.raises(GliomaError, match="not plain numbers"):
        load_cdm(
            rewrite(
                small_models / "cdm", tmp_path / "m", lambda members: members.update({"weights.npy": stream.getvalue()})
            )
        )


def test_the_wrong_kind_a_newer_format_and_a_missing_file_say_so(small_models, tmp_path):
    with pytest.raises(GliomaError, match="holds a paper model"):
        load_cdm(small_models / "paper")
    with pytest.raises(GliomaError, match="is for the paper method"):
        load_segmentation_model("context", small_models / "paper")
    with pytest.raises(GliomaError, match="newer release"):
        load_cdm(
            rewrite(
                small_models / "cdm",
                tmp_path / "m",
                lambda members: members.update({"metadata.json": '{"format": 99}'}),
            )
        )
    with pytest.raises(GliomaError, match="does not exist"):
        load_cdm(tmp_path / "none")


def test_saving_a_loaded_model_gives_the_same_file(small_models, tmp_path):
    for kind in ("paper", "context"):
        save_segmentation_model(load_segmentation_model(None, small_models / kind), tmp_path / kind)
        assert (tmp_path / kind).read_bytes() == (small_models / kind).read_bytes()


def test_the_assets_stay_under_30_mb():
    assert sum(path.stat().st_size for path in ASSETS.iterdir()) < 30e6
