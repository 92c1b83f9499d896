"""What a saved table model must not hold, and what saving it must not destroy."""

import zipfile

import numpy as np
import pytest

import isoforest
from tests.tables import invoices


@pytest.mark.parametrize("method", ["auto", "forest"])
@pytest.mark.parametrize("n_people", [12, 700])
def test_a_model_names_no_one(method, n_people, rng, tmp_path):
    who = rng.integers(0, n_people, 2000)
    private = {
        "a": [f"person{k}@example.org" for k in who],
        "b": [f"+44 7700 9{k:05}" for k in who],
        "c": 4000_1234_0000_0000 + 7919 * who,
        "customer": [f"Name{k}son" for k in who],
        "d": [f"10.2.{k // 200}.{k % 200}" for k in who],
    }
    table = invoices().assign(**private, salary=30_000.25 + 17 * who)
    result = isoforest.detect(table, method=method)
    result.model.save(tmp_path / "m.isf")
    with zipfile.ZipFile(tmp_path / "m.isf") as file:
        saved = b"".join(map(file.read, file.namelist()))
    for name in (*private, "invoice", "email"):
        assert not any(str(cell).encode() in saved for cell in set(table[name]))
    assert not any(np.float64(card).tobytes() in saved for card in set(private["c"]))
    assert b"Manchester" in saved
    np.testing.assert_array_equal(isoforest.Scorer(tmp_path / "m.isf").score(table), result.scores)


def test_a_model_replaces_only_a_model(tmp_path):
    model = isoforest.detect(invoices(100)).model
    (tmp_path / "april.csv").write_text("a,b\n1,2\n")
    with pytest.raises(ValueError, match="not a model"):
        model.save(tmp_path / "april.csv")
    assert (tmp_path / "april.csv").read_text() == "a,b\n1,2\n"
    model.save(tmp_path / "any.name")
    model.save(tmp_path / "any.name")
