"""An encoder in a folder is found, recognised after a move, and refused once it has changed."""

import pickle
import shutil
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
from support.encoders import make_tiny_encoder

from tallybayes.encoder.embedding import embed
from tallybayes.encoder.locate import find_encoder
from tallybayes.errors import TallyError

RELOCATE = r"--encoder FOLDER \(load\(path, encoder=...\) in Python\)"


@pytest.fixture
def folder(tmp_path):
    return make_tiny_encoder(tmp_path / "owner" / "model")


def test_importing_the_package_imports_none_of_the_extra():
    extra = {"onnxruntime", "tokenizers", "huggingface_hub"}
    code = f"import sys, tallybayes.encoder; assert not {extra} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("module", ["onnxruntime", "tokenizers", "huggingface_hub"])
def test_a_missing_library_names_the_extra(monkeypatch, module):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(TallyError, match="'encoder' extra"):
        find_encoder("owner/model")


def test_a_folder_wins_over_a_hub_name(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    spec = pickle.loads(pickle.dumps(find_encoder("owner/model")))
    assert (spec.name, spec.revision, spec.width) == (str(folder), None, 8)


@pytest.mark.parametrize("name", ["./gone", "../gone", "~/no/such/encoder", "a/b/c", "gone/"])
def test_a_missing_path_says_so(folder, monkeypatch, name):
    monkeypatch.chdir(folder)
    with pytest.raises(TallyError, match="folder that does not exist"):
        find_encoder(name)


@pytest.mark.parametrize(("file", "fault"), [("onnx/model.onnx", "ONNX"), ("tokenizer.json", "tokenizer")])
def test_a_missing_file_says_which_sort_of_encoder_to_use(folder, file, fault):
    (folder / file).rename(folder / "onnx" / "model_quantized.onnx")
    with pytest.raises(TallyError, match=f"has no {fault}.*such as Xenova"):
        find_encoder(folder)


@pytest.mark.parametrize("content", [b"", b"{ half", b"[1]"])
@pytest.mark.parametrize("file", ["onnx/model.onnx", "tokenizer.json", "modules.json", "config.json"])
def test_a_damaged_file_is_named_and_nothing_is_printed(folder, file, content, capfd):
    (folder / file).write_bytes(content)
    with pytest.raises(TallyError, match=f"damaged {file}"):
        find_encoder(folder)
    assert capfd.readouterr() == ("", "")


def test_a_quantised_graph_is_refused(folder):
    import onnx

    model = onnx.load(folder / "onnx/model.onnx")
    model.graph.node.append(onnx.helper.make_node("DynamicQuantizeLinear", ["table"], ["q", "scale", "zero"]))
    onnx.save(model, folder / "onnx/model.onnx")
    with pytest.raises(TallyError, match="is quantised"):
        find_encoder(folder)


def test_the_graph_and_its_weights_may_be_links_as_in_the_hub_cache(tmp_path):
    words = {"good": np.arange(512)}
    folder = make_tiny_encoder(tmp_path / "model", words=words, special_tokens=False, external_data="weights")
    for name in ("model.onnx", "weights"):
        (tmp_path / name).mkdir()
        link = folder / "onnx" / name
        link.symlink_to(link.rename(tmp_path / name / "blob"))
    assert np.array_equal(embed(find_encoder(folder), ["good"], 1)[0], words["good"])


def test_a_moved_folder_is_refused_until_the_spec_is_relocated(folder, tmp_path):
    spec = find_encoder(folder)
    before = embed(spec, ["a"], 1)
    moved = spec.relocate(tmp_path / "moved")
    shutil.move(folder, tmp_path / "moved")
    with pytest.raises(TallyError, match=f"does not exist.*{RELOCATE}"):
        embed(spec, ["a"], 1)
    assert moved == spec
    assert np.array_equal(embed(moved, ["a"], 1), before)


@pytest.mark.parametrize("change", [{"seed": 1}, {"files": {"config.json": {"max_position_embeddings": 9}}}])
@pytest.mark.parametrize("wait", [0, 0.05])
def test_a_changed_folder_is_refused_before_it_is_loaded(folder, monkeypatch, change, wait):
    time.sleep(wait)
    spec = find_encoder(folder)
    embed(spec, ["a"], 1)
    make_tiny_encoder(folder, **change)
    monkeypatch.delattr("onnxruntime.InferenceSession")
    with pytest.raises(TallyError, match=f"other weights.*{RELOCATE}"):
        embed(spec, ["a"], 1)


def test_unchanged_files_are_not_hashed_again(folder, monkeypatch):
    time.sleep(0.05)
    spec = find_encoder(folder)
    monkeypatch.delattr("hashlib.file_digest")
    embed(spec, ["a"], 1)


def test_a_spec_from_a_damaged_model_file_is_refused(folder):
    spec = find_encoder(folder)
    for fields in ({"revision": "../main"}, {"checksum": "12"}, {"width": 0}, {"name": 3}):
        with pytest.raises(ValueError):
            replace(spec, **fields)
    for name in ("../model", "a/b?c", "C:\\model"):
        with pytest.raises(TallyError, match="neither a hub name nor a folder"):
            embed(replace(spec, name=name), ["a"], 1)
    with pytest.raises(TallyError, match="gives 8 dimensions"):
        embed(replace(spec, width=2**30), ["a"], 1)
