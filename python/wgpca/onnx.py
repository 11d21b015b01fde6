"""Importing this module lets skl2onnx convert a `wgpca.PCA`, alone or in a pipeline.

The graph gives the scores of `transform`: float64 for float64 input, and otherwise float32, as
skl2onnx's own converters do. It always computes in float64, since float32 cannot hold a large mean.
A graph cannot raise an error, so a row that `transform` would refuse gets scores that are not finite.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np
from onnx import NodeProto, TensorProto, TypeProto, helper, numpy_helper
from skl2onnx import update_registered_converter
from skl2onnx.common.data_types import DoubleTensorType, FloatTensorType

from ._input import FLOAT64, Array
from ._pca import PCA
from ._wgpca import Model

__all__ = ["register"]

Subclass = TypeVar("Subclass", bound=type[PCA])

# The first in which a Loop can carry a sequence.
OLDEST_OPSET = 13
# Rows with holes are solved in batches, whose largest tensor has about this many values.
VALUES_A_BATCH = 1 << 17
# These four are those of src/backend/cpu/incomplete/mod.rs, which explains them.
LEAST_RIDGE = 1e-10
WORST_TRUSTED = 4.0
MIXED_UNITS = 1e4
LEAST_NOISE = 1e-6

DOUBLES = helper.make_tensor_type_proto(TensorProto.DOUBLE, None)


def register(subclass: Subclass, *, same_scores: bool = False) -> Subclass:
    """Lets skl2onnx convert a subclass of `PCA`, which it returns. So it works as a decorator.

    The graph knows nothing of a subclass's own `transform`. If there is one, `same_scores=True` must
    promise that it returns what `PCA.transform` does.
    """
    if not (isinstance(subclass, type) and issubclass(subclass, PCA)):
        raise TypeError(f"Expected a subclass of wgpca.PCA, but got {subclass!r}.")
    if subclass.transform is not PCA.transform and not same_scores:
        raise TypeError(
            f"{subclass.__name__} has its own `transform`, which the graph would not follow. If it "
            "gives the scores of PCA.transform, pass same_scores=True."
        )
    update_registered_converter(subclass, "WgpcaPCA", _declare_scores, _convert)
    return subclass


def _declare_scores(operator: Any) -> None:
    model = operator.raw_operator._model()
    columns, shapes = model.attribute("n_features"), [given.type.shape for given in operator.inputs]
    # An earlier step of a pipeline may leave the shape, or the width, unknown.
    shape = shapes[0] or [None, None]
    if len(shapes) != 1 or len(shape) != 2 or (isinstance(shape[1], int) and shape[1] != columns):
        raise ValueError(
            f"This PCA takes one input of shape [rows, {columns}], but got the shapes {shapes}. "
            "For a data frame, give skl2onnx its `to_numpy()`, or use a ColumnTransformer."
        )
    is_double = isinstance(operator.inputs[0].type, DoubleTensorType)
    tensor_type = DoubleTensorType if is_double else FloatTensorType
    operator.outputs[0].type = tensor_type([shape[0], model.attribute("n_components")])


def _convert(scope: Any, operator: Any, container: Any) -> None:
    if container.target_opset < OLDEST_OPSET:
        raise ValueError(
            f"wgpca needs a target_opset of at least {OLDEST_OPSET}, not {container.target_opset}."
        )
    graph, output = _Graph(scope, container), operator.outputs[0]
    scores = _scores(graph, operator.raw_operator._model(), operator.inputs[0].full_name)
    for node in graph.nodes:
        attributes = {field.name: helper.get_attribute_value(field) for field in node.attribute}
        container.add_node(node.op_type, list(node.input), list(node.output), **attributes)
    container.add_node(
        "Cast", scores, output.full_name, to=output.type.to_onnx_type().tensor_type.elem_type
    )


class _Graph:
    """A list of nodes. Each value is known by its name."""

    def __init__(self, scope: Any, container: Any) -> None:
        self._scope, self._container = scope, container
        self.nodes: list[NodeProto] = []

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Adds a node, and returns its output. An input that is not a name becomes a constant."""
        self._container.check_white_black_list(operator)
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        output = self._new_name(operator)
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def constant(self, value: Any) -> str:
        return self("Constant", value=numpy_helper.from_array(np.asarray(value)))

    def loop(
        self, count: str | int, state: str, kind: TypeProto, step: Callable[["_Graph", str, str], str]
    ) -> str:
        """`for index in range(count): state = step(body, index, state)`, for a state of this `kind`.

        skl2onnx sorts nodes by their inputs alone. So `step` may use a value from outside the loop
        only if `count` or `state` is computed from it.
        """
        body = _Graph(self._scope, self._container)
        index, goes_on, before = map(self._new_name, ["index", "goes_on", "state"])
        flag = helper.make_tensor_type_proto(TensorProto.BOOL, [])
        integer = helper.make_tensor_type_proto(TensorProto.INT64, [])
        inputs = map(helper.make_value_info, [index, goes_on, before], [integer, flag, kind])
        results = [body("Identity", goes_on), step(body, index, before)]
        outputs = map(helper.make_value_info, results, [flag, kind])
        graph = helper.make_graph(body.nodes, self._new_name("body"), list(inputs), list(outputs))
        return self("Loop", count, True, state, body=graph)

    def _new_name(self, stem: str) -> str:
        return str(self._scope.get_unique_variable_name(f"wgpca_{stem}"))


class _Basis(NamedTuple):
    """The components that have any variance, which alone give scores to a row with holes."""

    components: Array
    variances: Array
    noise_variance: float
    column_variances: Array

    def has_mixed_units(self) -> bool:
        varying = self.column_variances[self.column_variances > 0]
        small = np.count_nonzero(varying * MIXED_UNITS < varying.max(initial=0))
        return bool(small > 0 and 2 * small >= len(varying) and len(self.variances) > 0)

    def is_best_filled_with_means(self) -> bool:
        has_all_components = len(self.variances) == np.count_nonzero(self.column_variances)
        return bool(has_all_components) and not self.has_mixed_units()


def _scores(graph: _Graph, model: Model, x: str) -> str:
    """Follows src/model/transform.rs. The estimator's parameters may have changed since the fit."""
    options, rank = model.parameters(), model.attribute("rank")
    components, variances = model.attribute("components"), model.attribute("explained_variance")
    offset, column_variances = model.attribute("mean_offset"), model.attribute("feature_variances")
    basis = _Basis(
        components[:rank], variances[:rank], model.attribute("noise_variance"), column_variances
    )
    units = np.sqrt(variances) if options["whiten"] else np.ones_like(variances)
    factors = np.divide(1, units, out=np.zeros_like(units), where=units > 0)
    mean, takes_holes = model.attribute("mean"), options["missing"] in ("mean", "em")
    # The library says so if an edited model lacks what such a row needs.
    model.transform(np.array([[np.nan if takes_holes else mean[0], *mean[1:]]]), FLOAT64)

    # The Reshape fails on another width, where Sub would broadcast a single column.
    x = graph("Reshape", graph("Cast", x, to=TensorProto.DOUBLE), [0, len(mean)])
    if takes_holes and basis.is_best_filled_with_means():
        x, takes_holes = graph("Where", graph("IsNaN", x), mean, x), False
    z = graph("Div", graph("Sub", graph("Sub", x, mean), offset), model.attribute("scale"))
    # A NaN spreads to all the scores of its row, which is what "drop" asks for.
    scores = graph("MatMul", z, components.T * factors)
    if not takes_holes:
        return scores
    rows = graph("Transpose", graph("NonZero", graph("IsNaN", graph("Gather", scores, 0, axis=1))))
    solved = _solve_in_batches(graph, basis, graph("Gather", z, rows))
    return graph("ScatterND", scores, rows, graph("MatMul", solved, np.diag(factors)[:rank]))


def _solve_in_batches(graph: _Graph, basis: _Basis, z: str) -> str:
    """From n×1×d standardized rows with NaNs to their n×rank scores, before whitening."""
    rank, columns = basis.components.shape
    size = max(1, VALUES_A_BATCH // ((rank + 1) * columns))
    solver = _scores_of_filled_rows if basis.has_mixed_units() else _least_squares_scores

    def add_batch(body: _Graph, index: str, batches: str) -> str:
        first = body("Mul", index, [size])
        batch = body("Slice", z, first, body("Add", first, [size]), [0])
        holes = body("IsNaN", batch)
        scores = solver(body, basis, body("Where", holes, 0.0, batch), holes)
        return body("SequenceInsert", batches, body("Squeeze", scores, [1]))

    count = graph("Div", graph("Add", graph("Gather", graph("Shape", z), 0), size - 1), size)
    # An empty sequence could not be joined.
    batches = graph("SequenceConstruct", np.empty((0, rank)))
    batches = graph.loop(count, batches, helper.make_sequence_type_proto(DOUBLES), add_batch)
    return graph("ConcatFromSequence", batches, axis=0)


def _least_squares_scores(graph: _Graph, basis: _Basis, z: str, holes: str) -> str:
    """Solves (D − M·Mᵀ)·s = W·z, with W the components and M their columns at the row's holes."""
    variances, noise = basis.variances, basis.noise_variance
    plain = np.full_like(variances, 1 + LEAST_RIDGE)
    test = plain - noise / (WORST_TRUSTED * variances)
    shrinking = plain + noise / np.maximum(variances - noise, LEAST_RIDGE * variances)

    weights, rank = graph.constant(basis.components.T), len(variances)
    lost, projected = _gram(graph, weights, holes), graph("MatMul", z, weights)
    _, is_trusted = _solve(graph, graph("Sub", np.diag(test), lost), projected, rank)
    diagonal = graph("Where", is_trusted, np.diag(plain), np.diag(shrinking))
    scores, is_solved = _solve(graph, graph("Sub", diagonal, lost), projected, rank)
    return graph("Where", is_solved, scores, projected)


def _scores_of_filled_rows(graph: _Graph, basis: _Basis, z: str, holes: str) -> str:
    """Fills the holes from L·t, where (I + Lᵀ·L)·t = Lᵀ·z over the row's other cells.

    L is the loadings, and each column's unit is the spread of what the components leave of it.
    """
    loadings, totals = basis.components.T * np.sqrt(basis.variances), basis.column_variances
    left = np.maximum(totals - np.square(loadings).sum(axis=1), LEAST_NOISE * totals)
    units, rank = np.sqrt(np.where(totals > 0, left, 1)), len(basis.variances)

    weights = graph.constant(loadings / units[:, None])
    matrices = graph("Add", np.eye(rank), _gram(graph, weights, graph("Not", holes)))
    factors, _ = _solve(graph, matrices, graph("MatMul", graph("Div", z, units), weights), rank)
    filled = graph("Where", holes, graph("MatMul", factors, loadings.T), z)
    return graph("MatMul", filled, basis.components.T)


def _gram(graph: _Graph, weights: str, cells: str) -> str:
    """Aᵀ·A for each row of the n×1×d mask `cells`, where A is the rows of `weights` that it picks."""
    picked = graph("Mul", graph("Transpose", weights), graph("Cast", cells, to=TensorProto.DOUBLE))
    return graph("MatMul", picked, weights)


def _solve(graph: _Graph, matrices: str, sides: str, order: int) -> tuple[str, str]:
    """The n×1×order solutions of symmetric systems, and whether each matrix is positive definite.

    ONNX has no solver, so this is Gauss–Jordan elimination by columns, with the right-hand side as a
    last row. It leaves the pivots on the diagonal, and only a definite matrix has them all positive.
    """

    def eliminate(body: _Graph, index: str, systems: str) -> str:
        at = body("Unsqueeze", index, [0])
        row, column = body("Gather", systems, at, axis=1), body("Gather", systems, at, axis=2)
        others = body("Where", body("Equal", np.arange(order), index), 0.0, row)
        ratios = body("Div", column, body("Gather", row, at, axis=2))
        return body("Sub", systems, body("Mul", ratios, others))

    systems = graph.loop(order, graph("Concat", matrices, sides, axis=1), DOUBLES, eliminate)
    pivots = graph("ReduceSum", graph("Mul", systems, np.eye(order + 1, order)), [1])
    is_positive = graph("Cast", graph("Greater", pivots, 0.0), to=TensorProto.INT64)
    is_definite = graph("Equal", graph("ReduceSum", is_positive, [2]), order)
    return graph("Div", graph("Gather", systems, [order], axis=1), pivots), is_definite


register(PCA)
