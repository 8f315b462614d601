"""Scale factors from correctionlib, for whole events or as a product over their objects."""

from dataclasses import dataclass
from typing import Any

import awkward as ak
import numpy as np

from .errors import InputError, suggest
from .event_settings import ScaleFactor
from .jagged import Vector, counts, flat
from .tau_candidates import is_true_tau

_PARTS = {"event": (), "photons": ("photons",), "true_taus": ("taus", "truth")}


@dataclass(frozen=True)
class Evaluator:
    """A scale factor with its loaded correction, so that workers need not reach the file."""

    settings: ScaleFactor
    correction: Any

    def __post_init__(self) -> None:
        own, wanted = self.settings, [each.name for each in self.correction.inputs]
        given = [*own.inputs, *own.fixed, *([own.switch] if own.switch else [])]
        for name in set(given) - set(wanted):
            raise InputError(f"{self._where} has no input {name!r}. {suggest(name, wanted)}")
        for name in wanted:
            if given.count(name) != 1:
                raise InputError(
                    f"{self._where} needs its input {name!r} once, under inputs, fixed or switch."
                )

    @property
    def parts(self) -> tuple[str, ...]:
        """The parts of the records that it reads, besides the file's own branches."""
        return _PARTS[self.settings.objects]

    def __call__(self, records: ak.Array, side: str = "nominal") -> Vector:
        """Return each event's factor; ``side`` is nominal, up or down."""
        own = self.settings
        event, variables = self._variables(records)
        values: dict[str, Any] = {name: variables[source] for name, source in own.inputs.items()}
        values |= own.fixed | ({own.switch: getattr(own, side)} if own.switch else {})
        factor = np.ones(len(records))
        if len(event):
            try:
                arguments = [
                    _typed(values[each.name], each.type) for each in self.correction.inputs
                ]
                np.multiply.at(factor, event, self.correction.evaluate(*arguments))
            except (IndexError, RuntimeError, TypeError, ValueError) as error:
                raise InputError(
                    f"{self._where} cannot be evaluated: {error}. Check its inputs, min_pt and "
                    "max_eta."
                ) from None
        if not (np.isfinite(factor) & (factor >= 0)).all():
            raise InputError(f"{self._where} is negative, NaN or infinite for some events.")
        return factor

    @property
    def _where(self) -> str:
        return f"The scale factor {self.settings.name!r}"

    def _variables(self, records: ak.Array) -> tuple[Vector, dict[str, Vector]]:
        """Return the event of each corrected object, and the objects' variables."""
        own = self.settings
        event, variables = np.arange(len(records)), {}
        sizes, chosen = np.ones(len(records), np.int64), np.ones(len(records), bool)
        if self.parts:
            objects = records[self.parts[0]]
            sizes = counts(objects)
            event = np.repeat(event, sizes)
            variables = {name: flat(objects[name]) for name in ("pt", "eta", "phi")}
            variables["abs_eta"] = np.abs(variables["eta"])
            chosen = (variables["pt"] > own.min_pt) & (variables["abs_eta"] < own.max_eta)
            if own.objects == "true_taus":
                chosen &= flat(is_true_tau(objects, records["truth", "particles"]))
        for name in own.branches:
            branch = records["branches", name]
            if branch.ndim > 1 and not (self.parts and np.array_equal(counts(branch), sizes)):
                raise InputError(f"{self._where}: {name} has no value for each of {own.objects}.")
            variables[name] = flat(branch) if branch.ndim > 1 else ak.to_numpy(branch)[event]
        return event[chosen], {name: each[chosen] for name, each in variables.items()}


def _typed(value: Any, kind: str) -> Any:
    """Convert a value, since correctionlib refuses an integer for a real input."""
    if isinstance(value, str) or kind != "real":
        return value
    return value.astype(np.float64) if isinstance(value, np.ndarray) else float(value)
