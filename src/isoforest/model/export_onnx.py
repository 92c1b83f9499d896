"""A forest as an ONNX graph in float64: by itself, or as a step of one that skl2onnx builds."""

import json
from bisect import bisect_left
from typing import Any

import numpy as np
from numpy.typing import NDArray

from isoforest._extras import needs
from isoforest._files import atomic_path, check_kind
from isoforest.model.file import PathName
from isoforest.model.forest import TERM_LIMIT, Forest, Projections
from isoforest.model.kinds import fitted_of

_ML = "ai.onnx.ml"
_OPSETS = {"": 18, _ML: 5}
_IR_VERSION = 10  # the first with those operators; the library's own may be ahead of runtimes
_BRANCH_GTE = 2
_FLOAT32_BITS = 24


def export_onnx(model: Any, path: PathName) -> None:
    """Write a forest as an ONNX model, for onnxruntime 1.21 or later. Needs the `onnx` extra.

    Its input `X` is float64 of shape (n_rows, n_features), with NaN for a blank. Its outputs are
    `anomaly_score` and `is_outlier`, each of shape (n_rows,). Its metadata holds `threshold`, and
    `columns` as JSON if they have names. For a Pipeline that ends in a forest, use skl2onnx.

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
    fitted = fitted_of(model)
    forest, threshold = fitted.model, fitted.threshold
    if not isinstance(forest, Forest):
        raise ValueError(
            "only an IsolationForest can be exported to ONNX: use export_c for an AutoDetector, "
            "and Scorer for a table model"
        )
    graph = _Graph()
    features = _with_projections(graph, "X", forest.projections)
    sums = graph.add("Squeeze", _add_ensemble(graph, forest, features), [1])
    graph.add("Identity", _scores(graph, forest, sums), output="anomaly_score")
    graph.add("Less", sums, _least_ordinary_sum(forest, threshold), output="is_outlier")

    names = {"columns": json.dumps(fitted.columns)} if fitted.columns else {}
    check_kind(path, "file of ONNX", [".onnx"])
    with atomic_path(path) as scratch:
        scratch.write_bytes(
            graph.to_bytes(forest.n_features, {"threshold": repr(threshold)} | names)
        )


def convert_step(scope: Any, operator: Any, container: Any) -> None:
    """Add a forest to skl2onnx's graph, with scikit-learn's outputs: `label` and `scores`."""
    fitted, graph = fitted_of(operator.raw_operator), _Graph(scope.get_unique_variable_name("isf"))
    forest, (label, decision) = fitted.model, operator.outputs
    inputs = [
        graph.add("Cast", name, to=graph.type_of(float)) for name in operator.input_full_names
    ]
    features = _with_projections(graph, graph.add("Concat", *inputs, axis=1), forest.projections)
    sums = _add_regressor(graph, forest, features)
    flags = graph.add("Less", sums, _least_ordinary_sum(forest, fitted.threshold))
    graph.add("Where", flags, -1, 1, output=label.full_name)
    margin = graph.add("Sub", fitted.threshold, _scores(graph, forest, sums))
    element = decision.type.to_onnx_type().tensor_type.elem_type
    graph.add("Cast", margin, to=element, output=decision.full_name)

    for constant in graph.constants:
        container.add_initializer(constant.name, constant.data_type, None, constant)
    for node in graph.nodes:
        attributes = {each.name: graph.helper.get_attribute_value(each) for each in node.attribute}
        container.add_node(
            node.op_type,
            list(node.input),
            list(node.output),
            op_domain=node.domain,
            op_version=3 if node.domain else None,
            name=scope.get_unique_operator_name(node.op_type),
            **attributes,
        )


def shape_step(operator: Any) -> None:
    """Tell skl2onnx the shapes of the outputs of `convert_step`."""
    for output in operator.outputs:
        output.type.shape = [operator.inputs[0].get_first_dimension(), 1]


class _Graph:
    def __init__(self, prefix: str = "") -> None:
        with needs("onnx"):
            from onnx import helper, numpy_helper

        self.helper, self.tensor, self.prefix = helper, numpy_helper.from_array, prefix
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def add(self, operator: str, *inputs: Any, output: str = "", **attributes: Any) -> str:
        """Add an operator, whose inputs are names or constants, and return its output's name."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        output = output or f"{self.prefix}{operator}_{len(self.nodes)}"
        self.nodes.append(self.helper.make_node(operator, names, [output], **attributes))
        return output

    def type_of(self, dtype: type) -> int:
        return self.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))

    def _constant(self, value: Any) -> str:
        name = f"{self.prefix}constant_{len(self.constants)}"
        array = np.asarray(value)
        array = array.astype(np.int64) if array.dtype.kind == "i" else array
        self.constants.append(self.tensor(array, name))
        return name

    def to_bytes(self, n_features: int, metadata: dict[str, str]) -> bytes:
        helper = self.helper

        def describe(name: str, dtype: type, *shape: int) -> Any:
            return helper.make_tensor_value_info(name, self.type_of(dtype), ["n_rows", *shape])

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


def _with_projections(graph: _Graph, X: str, projections: Projections) -> str:
    """Return X followed by any projections of it, in the arithmetic of isf_value."""
    if not projections:
        return X

    def clamp(values: str, limit: float) -> str:  # Clip does not promise to keep NaN
        values = graph.add("Where", graph.add("Greater", values, limit), limit, values)
        return graph.add("Where", graph.add("Less", values, -limit), -limit, values)

    finite, total = clamp(X, float(np.finfo(np.float64).max)), ""
    terms = zip(projections.column.T, projections.centre.T, projections.weight.T, strict=True)
    for column, centre, weight in terms:
        centred = graph.add("Sub", graph.add("Gather", finite, column, axis=1), centre)
        term = clamp(graph.add("Mul", centred, weight), TERM_LIMIT)
        total = graph.add("Add", total, term) if total else term
    return graph.add("Concat", X, total, axis=1)


def _add_ensemble(graph: _Graph, forest: Forest, features: str) -> str:
    """Return each row's sum of leaf values. TreeEnsemble numbers splits and leaves apart."""
    roots = forest.tree_start[:-1]
    reached = forest.nodes.depths >= 0
    is_split, is_leaf = reached & (forest.feature >= 0), reached & (forest.feature < 0)
    is_node = is_split.copy()
    is_node[roots] = True  # a tree that is one leaf gets a node with that leaf on both sides
    nodes, leaves = np.flatnonzero(is_node), np.flatnonzero(is_leaf)
    node_number = np.cumsum(is_node) - 1
    number = np.where(is_leaf, np.cumsum(is_leaf) - 1, node_number)
    first_child = np.repeat(roots, np.diff(forest.tree_start)) + forest.left
    left = np.where(is_split[nodes], first_child[nodes], nodes)
    children = np.c_[left, left + is_split[nodes]]
    ids = number[children]
    # Runtimes take a root whose two ids are equal for a leaf, so one side gets a copy of its leaf.
    clashes = np.flatnonzero(ids[:, 0] == ids[:, 1])
    sides = is_leaf[children[clashes, 1]].astype(int)
    ids[clashes, sides] = len(leaves) + np.arange(len(clashes))
    leaves = np.r_[leaves, children[clashes, sides]]
    return graph.add(
        "TreeEnsemble",
        features,
        domain=_ML,
        n_targets=1,
        nodes_modes=graph.tensor(np.full(len(nodes), _BRANCH_GTE, np.uint8)),
        nodes_splits=graph.tensor(forest.cut[nodes]),
        # Whole numbers, so that their sum does not depend on the order in which a runtime adds.
        leaf_weights=graph.tensor(forest.nodes.values[leaves].astype(np.float64)),
        **_lists(
            tree_roots=node_number[roots],
            nodes_featureids=np.maximum(forest.feature[nodes], 0),
            nodes_missing_value_tracks_true=forest.nan_right[nodes],
            nodes_truenodeids=ids[:, 1],
            nodes_trueleafs=is_leaf[children[:, 1]],
            nodes_falsenodeids=ids[:, 0],
            nodes_falseleafs=is_leaf[children[:, 0]],
            leaf_targetids=np.zeros(len(leaves)),
        ),
    )


def _add_regressor(graph: _Graph, forest: Forest, features: str) -> str:
    """As `_add_ensemble`, with the older operator that skl2onnx allows.

    Its results are float32, so the leaves' values go as digits whose sums that holds exactly.
    """
    tree = np.repeat(np.arange(forest.n_trees), np.diff(forest.tree_start))
    number = np.arange(len(tree)) - forest.tree_start[tree]
    is_split, leaves = forest.feature >= 0, np.flatnonzero(forest.feature < 0)
    values, bits = forest.nodes.values[leaves], _FLOAT32_BITS - forest.n_trees.bit_length()
    places = np.arange(0, int(np.abs(values).max()).bit_length() + 1, bits)
    digits = values[:, None] >> places
    digits[:, :-1] &= 2**bits - 1
    sums = graph.add(
        "TreeEnsembleRegressor",
        features,
        domain=_ML,
        n_targets=len(places),
        nodes_modes=np.where(is_split, "BRANCH_GTE", "LEAF").tolist(),
        nodes_values_as_tensor=graph.tensor(forest.cut),
        target_weights_as_tensor=graph.tensor(digits.ravel().astype(np.float64)),
        **_lists(
            nodes_treeids=tree,
            nodes_nodeids=number,
            nodes_featureids=np.maximum(forest.feature, 0),
            nodes_missing_value_tracks_true=forest.nan_right,
            nodes_truenodeids=(forest.left + 1) * is_split,
            nodes_falsenodeids=forest.left * is_split,
            target_treeids=tree[leaves].repeat(len(places)),
            target_nodeids=number[leaves].repeat(len(places)),
            target_ids=np.tile(np.arange(len(places)), len(leaves)),
        ),
    )
    sums = graph.add("Cast", sums, to=graph.type_of(float))
    return graph.add("MatMul", sums, 2.0 ** places[:, None])


def _lists(**arrays: NDArray[Any]) -> dict[str, Any]:
    return {name: array.astype(np.int64).tolist() for name, array in arrays.items()}


def _scores(graph: _Graph, forest: Forest, sums: str) -> str:
    empty = float(forest.nodes.typical == 0)  # trees of one row, as isf_score_of has it
    lengths = graph.add("Add", sums, empty) if empty else sums
    return graph.add("Pow", 2.0, graph.add("Div", lengths, -(forest.nodes.typical + empty)))


def _least_ordinary_sum(forest: Forest, threshold: float) -> float:
    """Return the sum of leaf values below which a row is an outlier.

    A runtime's Pow may differ from ours in the last bit, and rows can tie with the threshold.
    """
    sums, score_of = range(1 - 2**62, 2**62), forest.kernel.score_of
    return float(sums.start + bisect_left(sums, True, key=lambda s: score_of(s) <= threshold))
