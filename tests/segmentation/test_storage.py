import contextlib
import copy
import hashlib
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from agglo import load, segment
from support.segments import customers, penguins, same_partition

FIXTURE = Path(__file__).parent / "penguins-version-1.agglo"


def signed(envelope):
    text = json.dumps(envelope["model"], sort_keys=True, separators=(",", ":"))
    return json.dumps(envelope | {"sha256": hashlib.sha256(text.encode()).hexdigest()})


@pytest.mark.parametrize("n", [300, 21_000])
def test_a_saved_model_predicts_and_explains_as_the_result_does(tmp_path, n):
    table = customers(n)[0]
    result = segment(table, 5)
    result.save(tmp_path / "model")
    model = load(tmp_path / "model")
    assert model.predict(table).equals(result.labels)
    assert model.summary() == result.summary()
    for name in ("profile", "ranking", "choices", "evidence"):
        pd.testing.assert_frame_equal(getattr(model, name), getattr(result, name))
    model.save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == (tmp_path / "model").read_bytes()


def test_the_file_holds_no_row(tmp_path):
    table = customers(3000)[0]
    table.loc["row-7", ["region", "income"]] = ["Smallville", 987_654_321.5]
    segment(table, supplementary=["email", "region"]).save(tmp_path / "model")
    text = (tmp_path / "model").read_text()
    cells = [*table["income"].dropna(), *table["spend"]]
    secrets = ["example.org", "called us", "row-", "Smallville", *map(repr, cells)]
    assert [secret for secret in secrets if secret in text] == []
    assert len(text) < 20_000


def test_a_file_of_version_1_still_opens():
    table, model = penguins(), load(FIXTURE)
    assert same_partition(model.predict(table), table["species"])
    assert model.sizes.tolist() == [152, 124, 68]
    assert "species = Gentoo" in model.summary()


def test_a_newer_file_asks_for_an_upgrade(tmp_path):
    (tmp_path / "new").write_text('{"format": "agglo-model", "version": 2}')
    with pytest.raises(ValueError, match="version 2, from a newer agglo"):
        load(tmp_path / "new")


def test_damaged_bytes_are_refused_or_change_nothing(tmp_path):
    rng, whole, path = np.random.default_rng(0), FIXTURE.read_bytes(), tmp_path / "bad"
    for content in [b"", b"{}", b"[]", b'{"a":' * 10**5, b"\x80\x04K\x01.", whole[:-9]]:
        path.write_bytes(content)
        with pytest.raises(ValueError, match=r"bad is (damaged|not an agglo model)"):
            load(path)
    for place in rng.integers(len(whole), size=300):
        content = bytearray(whole)
        content[place] ^= 1 << rng.integers(8)
        path.write_bytes(content)
        with contextlib.suppress(ValueError):
            load(path).save(path)
            assert path.read_bytes() == whole


def test_a_wrong_field_under_a_right_checksum_is_refused_or_harmless(tmp_path):
    rng, path, table = np.random.default_rng(0), tmp_path / "bad", penguins()[:5]
    original, refused = json.loads(FIXTURE.read_text()), 0
    junk = [
        None,
        True,
        -1,
        0,
        10**400,
        1e308,
        -1e308,
        float("nan"),
        "date",
        [],
        {},
        [[1]],
    ]
    for _ in range(250):
        envelope = copy.deepcopy(original)
        parent, key = envelope, "model"
        while isinstance(parent[key], dict | list) and (
            key == "model" or rng.random() < 0.8
        ):
            parent = parent[key]
            keys = list(parent) if isinstance(parent, dict) else range(len(parent))
            key = keys[rng.integers(len(keys))]
        parent[key] = junk[rng.integers(len(junk))]
        path.write_text(signed(envelope))
        try:
            model = load(path)
        except ValueError as error:
            assert "bad is damaged" in str(error)
            refused += 1
            continue
        assert "segment" in model.summary()
        # A changed name or kind makes a sound model of another table.
        if model.columns == load(FIXTURE).columns:
            assert model.predict(table).between(0, 2).all()
    assert refused > 150
