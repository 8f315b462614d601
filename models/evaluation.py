"""A trained model that is loaded once and then scores many small sets of examples."""

import numpy as np

from .errors import TrainingError
from .examples import Inputs, Vector
from .model import Model


class Evaluator:
    """Gives a model's logits or regressed values, on one CPU thread.

    In single precision a product's last digits depend on the size of the batch. The built-in
    networks therefore run in double precision, so that no event changes its bin with the chunks.
    """

    def __init__(self, model: Model) -> None:
        self._spec = model.spec
        # Each library takes seconds to import, and a worker may need only one.
        if model.spec.kind == "bdt":
            from .boosted import tree_function  # noqa: PLC0415

            self._outputs = tree_function(model.spec, model.weights)
        else:
            from .steps import network_function  # noqa: PLC0415

            self._outputs = network_function(model.spec, model.weights)

    def __call__(self, inputs: Inputs) -> Vector:
        """Return one number for each example."""
        outputs = self._outputs(inputs).astype(np.float64) if len(inputs) else np.empty(0)
        if not np.isfinite(outputs).all():
            raise TrainingError(
                f"The {self._spec.kind} model gives NaN or infinity. Its weights are damaged, or "
                "an input lies far outside what it was trained on: check the units."
            )
        return outputs
