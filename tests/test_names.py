import ast
import doctest
import inspect
from importlib import import_module
from pathlib import Path

import pytest

import isoforest


def test_the_stub_has_the_names_that_load_lazily():
    stub = ast.parse(Path(isoforest.__file__).with_suffix(".pyi").read_text())
    homes = {
        name.name: node.module
        for node in stub.body
        if isinstance(node, ast.ImportFrom)
        for name in node.names
    }
    assert sorted(homes) == dir(isoforest)
    for name in isoforest.__all__:
        assert getattr(isoforest, name) is getattr(import_module(homes[name]), name)


def test_an_unknown_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="no attribute 'IForest'"):
        _ = isoforest.IForest


@pytest.mark.parametrize("name", ["AutoDetector", "IsolationForest"])
def test_docstring_examples(name):
    failed, attempted = doctest.testmod(inspect.getmodule(getattr(isoforest, name)))
    assert attempted > 0 == failed
