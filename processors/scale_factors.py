"""Scale factors from correctionlib, for whole events or as a product over their objects."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import awkward as ak
import numpy as np

from .errors import InputError, suggest
from .event_settings import ScaleFactor
from .jagged import Vector, counts, flat
from .records import RAW
from .tau_candidates import is_true_tau

_PARTS = {"event": (), "photons": ("photons",), "true_taus": ("taus", "truth")}
_TAG = "the tag"
"""A key among the variables that no branch can have."""


@dataclass(frozen=True)
class Evaluator:
    """A scale factor with its loaded correction, so that workers need not reach the file."""

    settings: ScaleFactor
    correction: Any

    def __post_init__(self) -> None:
        check_inputs(self.settings, [variable.name for variable in self.correction.inputs])

    @property
    def parts(self) -> tuple[str, ...]:
        """The parts of the records that it reads, besides the file's own branches."""
        return _PARTS[self.settings.objects]

    def __call__(self, records: ak.Array, accepted: Vector, side: str = "nominal") -> Vector:
        """Return each accepted event's factor, and 1 for others; ``side`` is nominal, up or down.

        An untagged tau for which the correction has no value, as for two prongs, has a factor of 1.
        """
        settings, product = self.settings, np.ones(len(records))
        event, variables = self._variables(records, accepted)
        if not len(event):
            return product
        values: dict[str, Any] = {name: variables[key] for name, key in settings.inputs.items()}
        values |= settings.fixed
        if settings.switch:
            values[settings.switch] = getattr(settings, side)
        arguments = [_typed(values[item.name], item.type) for item in self.correction.inputs]
        try:
            factors = self._evaluated(arguments, variables.get(_TAG, np.ones(len(event))) > 0)
        except (IndexError, RuntimeError, TypeError, ValueError) as error:
            raise InputError(
                f"{self._where} cannot be evaluated: {error}. Check its inputs, min_pt and max_eta."
            ) from None
        check_factors(settings.name, factors)
        np.multiply.at(product, event, factors)
        return product

    @property
    def _where(self) -> str:
        return f"The scale factor {self.settings.name!r}"

    def _evaluated(self, arguments: list[Any], required: Vector) -> Vector:
        """Return the factors, with 1 where no category has one and none is ``required``."""

        def evaluate(rows: Vector) -> Any:
            chosen = (value[rows] if np.ndim(value) else value for value in arguments)
            return self.correction.evaluate(*chosen)

        with suppress(IndexError):
            return np.asarray(self.correction.evaluate(*arguments))
        factors = np.ones(len(required))
        if required.any():
            factors[required] = evaluate(required)
        for row in np.flatnonzero(~required):
            with suppress(IndexError):
                [factors[row]] = evaluate(np.array([row]))
        return factors

    def _variables(self, records: ak.Array, accepted: Vector) -> tuple[Vector, dict[str, Vector]]:
        """Return the event of each corrected object, and the objects' variables."""
        settings = self.settings
        event, chosen, variables = np.arange(len(records)), accepted, {}
        if self.parts:
            objects = records[self.parts[0]]
            event = np.repeat(event, counts(objects))
            variables = {name: flat(objects[name]) for name in ("pt", "eta", "phi")}
            variables["abs_eta"] = np.abs(variables["eta"])
            chosen = accepted[event] & (variables["pt"] > settings.min_pt)
            self._check_finite({name: values[chosen] for name, values in variables.items()})
            chosen &= variables["abs_eta"] < settings.max_eta
            if settings.objects == "true_taus":
                chosen &= flat(is_true_tau(objects, records["truth", "particles"]))
                variables[_TAG] = flat(objects["tag"])
        for name in settings.branches:
            branch = records[RAW, name]
            is_list = branch.ndim > 1
            variables[name] = (
                self._by_object(records, name) if is_list else ak.to_numpy(branch)[event]
            )
        variables = {name: values[chosen] for name, values in variables.items()}
        self._check_finite(variables)
        return event[chosen], variables

    def _check_finite(self, variables: dict[str, Vector]) -> None:
        for name, values in variables.items():
            if not np.isfinite(values).all():
                raise InputError(
                    f"{self._where}: {name} holds a NaN or an infinity. Mend or remove the events "
                    "that have one, or reject them by events.flags."
                )

    def _by_object(self, records: ak.Array, name: str) -> Vector:
        """Return the values of one of the file's lists that belong to the objects."""
        branch, objects = records[RAW, name], records[self.parts[0]] if self.parts else None
        is_photons = self.settings.objects == "photons" and name.startswith("Photon_")
        if objects is not None and is_photons and "place" in objects.fields:
            return flat(branch[objects["place"]])
        if objects is not None and np.array_equal(counts(branch), counts(objects)):
            return flat(branch)
        hint = " If this is a skim, skim its source again." if is_photons else ""
        raise InputError(
            f"{self._where}: {name} has no value for each of {self.settings.objects}.{hint}"
        )


def check_inputs(settings: ScaleFactor, wanted: Sequence[str]) -> None:
    """Raise unless the settings give each of the correction's inputs once, and no other."""
    where = f"The scale factor {settings.name!r}"
    given = [*settings.inputs, *settings.fixed, *([settings.switch] if settings.switch else [])]
    if unknown := sorted(set(given) - set(wanted)):
        raise InputError(f"{where} has no input {unknown[0]!r}. {suggest(unknown[0], wanted)}")
    if unclear := [name for name in wanted if given.count(name) != 1]:
        raise InputError(
            f"{where} needs its input {unclear[0]!r} once, under inputs, fixed or switch."
        )


def check_factors(name: str, factors: Vector) -> None:
    """Raise unless all values of the scale factor with this name can weight an event."""
    if not (np.isfinite(factors) & (factors >= 0)).all():
        raise InputError(f"The scale factor {name!r} is negative, NaN or infinite for some events.")


def _typed(value: Any, kind: str) -> Any:
    """Convert a value, since correctionlib refuses an integer for a real input."""
    if isinstance(value, str) or kind != "real":
        return value
    return value.astype(np.float64) if isinstance(value, np.ndarray) else float(value)
