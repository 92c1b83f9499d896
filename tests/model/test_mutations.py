"""Whatever happens to a model file, it is refused with a ValueError or it works."""

import json
import os
import random
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import isoforest
from tests.model.fitted import as_fitted, fitted, orders, probe_rows

# NumPy warns of overflow in absurd values, and of array headers that look like those of Python 2.
pytestmark = [pytest.mark.native, pytest.mark.filterwarnings("ignore")]

ROUNDS = int(os.environ.get("ISOFOREST_MUTATIONS", 80))  # for each model and kind of damage
MODELS = ["named", "learned", "oblique", "converted", "generator", "auto", "stream"]
MODELS += ["table auto", "table forest", "table series"]
VALUES = [None, True, -1, 0, 1, 2, 5, 2**31 - 1, 2**31, 2**64, -(2**63), 0.5, 1e308, np.nan, np.inf]
VALUES += ["", "price", "category", "number", "time of day", [], [0], [[]], ["a"], {}, {"a": 1}]
ROWS, TABLE = probe_rows()[::3], orders(20, seed=1)


@pytest.fixture(params=MODELS)
def path(request, tmp_path):
    fitted(request.param).save(tmp_path / "model.isf")
    return tmp_path / "model.isf"


def use(path):
    """Return the file's scores after driving every kernel with it, or None if it is refused."""
    try:
        model = isoforest.load(path)
    except ValueError as error:
        assert "cannot load the model" in str(error)  # noqa: PT017
        return None
    if getattr(model, "n_features_in_", ROWS.shape[1]) != ROWS.shape[1]:
        return None
    scorer = isoforest.Scorer(model)
    if hasattr(model, "encoding"):
        table = {name: TABLE.get(name, TABLE["price"]).tolist() for name in model.columns}
        scorer.score_one({name: cells[0] for name, cells in table.items()})
        return scorer.score(table)
    scorer.score_one(ROWS[0])
    model.set_params(n_jobs=None).explain(as_fitted(model, ROWS[-5:]))
    if isinstance(model, isoforest.IsolationForest):
        model.decision_path(as_fitted(model, ROWS[-5:]))
        assert len(model.estimators_features_) == model.model_.n_trees
    if isinstance(model, isoforest.StreamingDetector):
        model.partial_fit(as_fitted(model, ROWS[:100]))
    return scorer.score(ROWS)


def damage_bytes(data, draw):
    """Change a few bytes, mostly near the ends, where the archive's own records are."""
    data = bytearray(data)
    at = draw.choice([draw.randrange(len(data)), draw.randrange(99), -draw.randrange(1, 900)])
    at, size = at % len(data), draw.choice([1, 1, 2, 4, 8])
    replacements = [draw.randbytes(size), b"\xff" * size, b"\0" * size, b"", draw.randbytes(9)]
    data[at : at + size] = draw.choice(replacements)
    return bytes(data[:at] if draw.random() < 0.1 else data)


def damage_array(array, draw):
    if draw.random() < 0.25 or not array.size:
        changes = array[:-1], array[:0], array[None], array.ravel(), np.r_[array, array]
        return draw.choice([*changes, array.astype(draw.choice(["i1", "i8", "f4", ">f8"]))])
    array = array.copy()
    if array.dtype.kind == "f":
        values = [np.nan, np.inf, -np.inf, 0, -1, np.finfo(array.dtype).max, 5e-324]
    else:
        values = [0, 1, -1, -2, draw.randrange(70), array.size, np.iinfo(array.dtype).max]
    for _ in range(draw.choice([1, 1, 5])):
        array.flat[draw.randrange(array.size)] = np.array(draw.choice(values)).astype(array.dtype)
    return array


def places(value):
    """Yield each container and key in a JSON value."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


def test_damaged_bytes_never_change_a_score(path):
    data, expected, draw, n_refused = path.read_bytes(), use(path), random.Random(0), 0
    for _ in range(ROUNDS):
        path.write_bytes(damage_bytes(data, draw))
        if (scores := use(path)) is None:
            n_refused += 1
        else:  # the archive has fields, such as dates, that nothing reads
            assert_array_equal(scores, expected)
    assert n_refused > ROUNDS / 2


@pytest.mark.parametrize("part", ["arrays", "document", "headers"])
def test_damage_behind_a_right_checksum(path, part):
    with zipfile.ZipFile(path) as archive, np.load(path) as arrays:
        sound = {name: archive.read(name) for name in archive.namelist()}
        arrays = {name: arrays[name] for name in sound if name.endswith(".npy")}
    draw, n_refused = random.Random(0), 0
    for _ in range(ROUNDS):
        name = "model.json" if part == "document" else draw.choice(list(arrays))
        with zipfile.ZipFile(path, "w") as archive:
            for other in sound.keys() - {name}:
                archive.writestr(other, sound[other])
            with archive.open(name, "w") as member:
                if part == "arrays":
                    np.save(member, damage_array(arrays[name], draw))
                elif part == "headers":
                    member.write(damage_bytes(sound[name][:128], draw) + sound[name][128:])
                else:
                    content = json.loads(sound[name])
                    container, key = draw.choice(list(places(content)))
                    container[key] = draw.choice(VALUES)
                    if draw.random() < 0.1:
                        del container[key]
                    member.write(json.dumps(content).encode())
        n_refused += use(path) is None
    assert n_refused > 0
