"""A trained network as an ONNX graph, which takes raw inputs and gives ``Model.score``."""

import functools
import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import onnx
import onnxruntime
import onnxscript.optimizer
import safetensors.torch
import torch
from scipy.special import logit
from torch import Tensor, nn

from .base import Network
from .errors import TrainingError
from .examples import Vector
from .model import Model
from .networks import build, restore
from .probes import probe_batches, probe_inputs
from .specs import QUANTILES, ModelSpec

TOLERANCE = 2e-3
"""The most that :func:`deviation` may be in an exported file."""
OPSET = 20
_EXTREME = 1e-10
"""Probabilities closer than this to 0 or 1 are not told apart."""


class _Scoring(nn.Module):
    """A network that ends in probabilities, in double precision so that none rounds to 1."""

    def __init__(self, network: Network, names: list[str]) -> None:
        super().__init__()
        self.network, self.names = network, names

    def forward(self, inputs: list[Tensor]) -> Tensor:
        outputs: Tensor = self.network(**dict(zip(self.names, inputs, strict=True))).double()
        if self.network.spec.task == "classes":
            return outputs.softmax(1)
        return outputs.sigmoid() if self.network.spec.task == "binary" else outputs


def export(model: Model) -> tuple[bytes, float]:
    """Return an ONNX file's content and its :func:`deviation`, or raise if that is too large."""
    if model.spec.kind == "bdt":
        raise TrainingError("Only networks export to ONNX. Trees stay in XGBoost's own format.")
    graph = _graph(model)
    if not (found := deviation(model, graph)) <= TOLERANCE:
        raise TrainingError(
            f"The ONNX graph differs from PyTorch by {found:.1e}, and {TOLERANCE:g} is allowed."
        )
    return graph, found


def deviation(model: Model, graph: bytes) -> float:
    """Return how far onnxruntime is from PyTorch, at worst over several batch sizes and lengths.

    It is the difference of the log-odds, or the relative one of the masses, on random inputs.
    """
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
    network = restore(model.spec, model.weights)
    inputs = probe_inputs(network)
    batches = probe_batches(inputs)
    found = [session.run(None, network.arguments(inputs, rows))[0] for rows in batches]
    expected = model.score(inputs, "cpu")[np.concatenate(batches)]
    return float(np.max(_distance(model.spec, np.concatenate(found), expected)))


def _distance(spec: ModelSpec, found: Vector, expected: Vector) -> Vector:
    if spec.regresses:  # A linear output can cross zero.
        return np.asarray(abs(found - expected) / abs(expected).clip(np.median(abs(expected))))
    odds = logit(np.clip([found, expected], _EXTREME, 1 - _EXTREME))
    return np.asarray(abs(odds[0] - odds[1]))


def _graph(model: Model) -> bytes:
    graph = onnx.load_from_string(_skeleton(model.spec))
    weights = safetensors.torch.load(model.weights)
    for each in graph.graph.initializer:
        if (name := each.name.removeprefix("network.")) in weights:
            each.CopyFrom(onnx.numpy_helper.from_array(weights[name].numpy(), each.name))
    graph = onnxscript.optimizer.optimize(graph)
    for node in graph.graph.node:
        del node.metadata_props[:]  # They hold the paths of the exporting machine.
    onnx.helper.set_model_props(graph, _metadata(model.spec))
    return bytes(graph.SerializeToString())


@functools.lru_cache(maxsize=4)
def _skeleton(spec: ModelSpec) -> bytes:
    """Return the graph with arbitrary weights. Tracing is slow, so an ensemble shares it."""
    network = build(spec)
    inputs = probe_inputs(network)
    example = network.arguments(inputs, probe_batches(inputs)[-1])
    axes = {0: "batch", 1: "length"} if spec.kind == "transformer" else {0: "batch"}
    with _quiet():
        program = torch.onnx.export(
            _Scoring(network, list(example)).eval(),
            ([torch.from_numpy(each) for each in example.values()],),
            input_names=list(example),
            output_names=[spec.task if spec.regresses else "probability"],
            dynamic_shapes=([axes] * len(example),),
            opset_version=OPSET,
            optimize=False,  # It would fold the arbitrary weights into constants.
            verbose=False,
        )
    assert program is not None
    return bytes(program.model_proto.SerializeToString())


def _metadata(spec: ModelSpec) -> dict[str, str]:
    columns = QUANTILES if spec.kind == "symmetric" else spec.classes
    return {
        "features": json.dumps(spec.features),
        "output_columns": json.dumps(columns),
        "spec": spec.model_dump_json(),
    }


@contextmanager
def _quiet() -> Iterator[None]:
    """Hide the exporter's notes on its own workings; the comparison judges the result."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)
