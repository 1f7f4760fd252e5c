import io
import zipfile
from pathlib import Path

import numpy as np
import pytest

import loglinear as ll
from loglinear.runtime import archive
from loglinear.text import ChainCRF, Gazetteer, at, default_features
from tests.text.sentences import SENTENCES, TAGS

NEW = [["Fay", "Stone", "flew", "to", "cape", "town"]]


@pytest.fixture(scope="module")
def crf():
    return ChainCRF(default_features() | {"atlas": Gazetteer(["Lima", "Cape Town"], True)}, l1=0.01).fit(
        SENTENCES, TAGS
    )


def test_a_tagger_comes_back_whole(crf, tmp_path):
    ll.save(crf, tmp_path / "tagger")
    loaded = ll.load(tmp_path / "tagger")
    np.testing.assert_array_equal(loaded.predict_proba(NEW), crf.predict_proba(NEW))
    np.testing.assert_array_equal(loaded.fit(SENTENCES, TAGS).history_, crf.history_)


def test_a_tagger_of_format_1_still_opens():
    assert ll.load(Path(__file__).parent / "tagger-1.npz").predict(SENTENCES) == TAGS


def test_own_functions_must_be_given_again(tmp_path):
    features = {"long": at(-1, lambda word: len(word) > 3), "word": str.lower}
    crf = ChainCRF(features).fit(SENTENCES, TAGS)
    ll.save(crf, path := tmp_path / "tagger.npz")
    with pytest.raises(ValueError, match="'long' is a function of your own"):
        ll.load(path)
    np.testing.assert_array_equal(ll.load(path, features=features).predict_proba(NEW), crf.predict_proba(NEW))


def test_newer_and_damaged_files_get_a_message(crf, tmp_path, monkeypatch):
    ll.save(crf, path := tmp_path / "tagger.npz")
    whole, (kind, stored) = path.read_bytes(), archive.read_archive(path)
    for damaged in b"", b"text", whole[:-200], whole[:300] + b"????" + whole[304:]:
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match="is damaged"):
            ll.load(path)
    stored.arrays["weight_labels"][0] = 99
    archive.write_archive(path, kind, stored)
    with pytest.raises(ValueError, match="is damaged"):
        ll.load(path)
    with monkeypatch.context() as patch:
        patch.setattr(archive, "FORMAT", 2)
        ll.save(crf, path)
    with pytest.raises(ValueError, match="newer"):
        ll.load(path)


@pytest.mark.parametrize("member_name", ["header.npy", "array0.npy"])
@pytest.mark.parametrize(
    ("dtype", "shape"), [("<f8", (10**13,)), ("<f8", (10**30, 10**30)), ("<f8", (1,)), ("|V0", (10**13,))]
)
def test_load_rejects_array_header_that_differs_from_data(member_name, dtype, shape, tmp_path):
    path = tmp_path / "model.npz"
    ll.save(ll.ising(ll.Grid(3)), path)
    with zipfile.ZipFile(path) as original:
        members = {name: original.read(name) for name in original.namelist()}
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": dtype, "fortran_order": False, "shape": shape})
    members[member_name] = header.getvalue()
    with zipfile.ZipFile(path, "w") as damaged:
        for name, content in members.items():
            damaged.writestr(name, content)
    with pytest.raises(ValueError, match=r"model\.npz is damaged"):
        ll.load(path)
    with pytest.raises(ValueError, match=r"model\.npz is damaged"):
        ll.sweep(ll.ising(ll.Grid(3)), 1, checkpoint=path)


def test_load_rejects_inline_array_that_exceeds_memory(tmp_path):
    fields = {"value": {"$values": ["<U500000000", [10**4], ["a"] * 10**4]}, "objects": []}
    archive.write_archive(tmp_path / "model.npz", "Model", archive.Stored(fields, {}))
    with pytest.raises(MemoryError, match=r"model\.npz.*would need"):
        ll.load(tmp_path / "model.npz")


@pytest.mark.parametrize("compress", [False, True])
def test_read_archive_detects_flipped_bits(compress, tmp_path):
    path = tmp_path / "arrays.npz"
    values = np.random.default_rng(0).random(2000)
    archive.write_archive(path, "Model", archive.Stored({}, {"values": values}), compress)
    content = path.read_bytes()
    for offset in range(1000, len(content) - 500, 500):
        path.write_bytes(content[:offset] + bytes([content[offset] ^ 1]) + content[offset + 1 :])
        with pytest.raises(ValueError, match="is damaged"):
            archive.read_archive(path)


def test_nothing_is_written_for_what_cannot_be_saved(tmp_path):
    for thing, message in ("text", "save takes"), (ChainCRF(), "not been trained"):
        with pytest.raises((TypeError, ValueError), match=message):
            ll.save(thing, tmp_path / "file")
    assert not list(tmp_path.iterdir())
