"""A forest as an ONNX graph, around one TreeEnsemble operator in float64."""

import json
from bisect import bisect_left
from typing import Any

import numpy as np

from isoforest._extras import needs
from isoforest._files import atomic_path
from isoforest.model.file import PathName
from isoforest.model.forest import Forest, Projections
from isoforest.model.kinds import fitted_of

_OPSETS = {"": 18, "ai.onnx.ml": 5}
_IR_VERSION = 10  # the first with those operators; the library's own may be ahead of runtimes
_BRANCH_GTE = 2
_TERM_LIMIT = 1e300  # as isf_term has it


def export_onnx(model: Any, path: PathName) -> None:
    """Write a forest as an ONNX model. Needs the `onnx` extra.

    Its input `X` is float64 of shape (n_rows, n_features), with NaN for a blank. Its outputs are
    `anomaly_score` and `is_outlier`, each of shape (n_rows,). Its metadata holds `threshold`, and
    `columns` as JSON if they have names.

    Parameters
    ----------
    model : IsolationForest or path
        A fitted forest, or a file that one was saved to.
    path : path
        The file to write.

    Raises
    ------
    ValueError
        For an AutoDetector or a table model.
    """
    forest, threshold, columns, _ = fitted_of(model)
    if not isinstance(forest, Forest):
        raise ValueError(
            "only an IsolationForest can be exported to ONNX: use export_c for an AutoDetector, "
            "and Scorer for a table model"
        )
    graph = _Graph()
    features = _with_projections(graph, forest.projections) if forest.projections else "X"
    sums = graph.add("Squeeze", _add_trees(graph, forest, features), [1])
    empty = float(forest.nodes.typical == 0)  # trees of one row, as isf_score_of has it
    lengths = graph.add("Add", sums, empty) if empty else sums
    exponent = graph.add("Div", lengths, -(forest.nodes.typical + empty))
    graph.add("Pow", 2.0, exponent, output="anomaly_score")
    graph.add("Less", sums, _least_ordinary_sum(forest, threshold), output="is_outlier")

    names = {"columns": json.dumps(columns)} if columns else {}
    with atomic_path(path) as scratch:
        scratch.write_bytes(
            graph.to_bytes(forest.n_features, {"threshold": repr(threshold)} | names)
        )


class _Graph:
    def __init__(self) -> None:
        with needs("onnx"):
            from onnx import helper, numpy_helper

        self.helper, self.tensor = helper, numpy_helper.from_array
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def add(self, operator: str, *inputs: Any, output: str = "", **attributes: Any) -> str:
        """Add an operator, whose inputs are names or constants, and return its output's name."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        output = output or f"{operator}_{len(self.nodes)}"
        self.nodes.append(self.helper.make_node(operator, names, [output], **attributes))
        return output

    def _constant(self, value: Any) -> str:
        name = f"constant_{len(self.constants)}"
        array = np.asarray(value)
        array = array.astype(np.int64) if array.dtype.kind == "i" else array
        self.constants.append(self.tensor(array, name))
        return name

    def to_bytes(self, n_features: int, metadata: dict[str, str]) -> bytes:
        helper = self.helper

        def describe(name: str, dtype: type, *shape: int) -> Any:
            element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
            return helper.make_tensor_value_info(name, element, ["n_rows", *shape])

        inputs = [describe("X", float, n_features)]
        outputs = [describe("anomaly_score", float), describe("is_outlier", bool)]
        model = helper.make_model(
            helper.make_graph(self.nodes, "isolation_forest", inputs, outputs, self.constants),
            opset_imports=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
            ir_version=_IR_VERSION,
            producer_name="isoforest",
        )
        helper.set_model_props(model, metadata)
        return model.SerializeToString()


def _with_projections(graph: _Graph, projections: Projections) -> str:
    """Return X followed by its projections, in the arithmetic of isf_value."""

    def clamp(values: str, limit: float) -> str:  # Clip does not promise to keep NaN
        values = graph.add("Where", graph.add("Greater", values, limit), limit, values)
        return graph.add("Where", graph.add("Less", values, -limit), -limit, values)

    finite, total = clamp("X", float(np.finfo(np.float64).max)), ""
    terms = zip(projections.column.T, projections.centre.T, projections.weight.T, strict=True)
    for column, centre, weight in terms:
        centred = graph.add("Sub", graph.add("Gather", finite, column, axis=1), centre)
        term = clamp(graph.add("Mul", centred, weight), _TERM_LIMIT)
        total = graph.add("Add", total, term) if total else term
    return graph.add("Concat", "X", total, axis=1)


def _add_trees(graph: _Graph, forest: Forest, features: str) -> str:
    """Return each row's sum of leaf values. TreeEnsemble numbers splits and leaves apart."""
    roots = forest.tree_start[:-1]
    reached = forest.nodes.depths >= 0
    is_split, is_leaf = reached & (forest.feature >= 0), reached & (forest.feature < 0)
    is_node = is_split.copy()
    is_node[roots] = True  # a tree that is one leaf gets a node with that leaf on both sides
    nodes = np.flatnonzero(is_node)
    node_number = np.cumsum(is_node) - 1
    number = np.where(is_leaf, np.cumsum(is_leaf) - 1, node_number)
    first_child = np.repeat(roots, np.diff(forest.tree_start)) + forest.left
    left = np.where(is_split[nodes], first_child[nodes], nodes)
    right = left + is_split[nodes]
    lists = {
        "tree_roots": node_number[roots],
        "nodes_featureids": np.maximum(forest.feature[nodes], 0),
        "nodes_missing_value_tracks_true": forest.nan_right[nodes],
        "nodes_truenodeids": number[right],
        "nodes_trueleafs": is_leaf[right],
        "nodes_falsenodeids": number[left],
        "nodes_falseleafs": is_leaf[left],
        "leaf_targetids": np.zeros(np.count_nonzero(is_leaf)),
    }
    tensors: dict[str, Any] = {
        "nodes_modes": np.full(len(nodes), _BRANCH_GTE, np.uint8),
        "nodes_splits": forest.cut[nodes],
        # Whole numbers, so that their sum does not depend on the order in which a runtime adds.
        "leaf_weights": forest.nodes.values[:-1][is_leaf].astype(np.float64),
    }
    return graph.add(
        "TreeEnsemble",
        features,
        domain="ai.onnx.ml",
        n_targets=1,
        **{name: values.astype(np.int64).tolist() for name, values in lists.items()},
        **{name: graph.tensor(values) for name, values in tensors.items()},
    )


def _least_ordinary_sum(forest: Forest, threshold: float) -> float:
    """Return the sum of leaf values below which a row is an outlier.

    A runtime's Pow may differ from ours in the last bit, and rows can tie with the threshold.
    """
    sums, score_of = range(1 - 2**62, 2**62), forest.kernel.score_of
    return float(sums.start + bisect_left(sums, True, key=lambda s: score_of(s) <= threshold))
