"""``svfit(a, b)``: the mass of a pair of taus, from what is seen of them and from the MET."""

import ast
from typing import TYPE_CHECKING

import numpy as np

from ..graph import numbers
from ..graph.nodes import Node
from ..graph.objects import DECAY_MODE, LEPTON, Objects
from ..graph.shared import ExpressionError
from ..term import Call, Values, called

if TYPE_CHECKING:
    from .checker import Checker

_MOMENTUM = ("pt", "eta", "phi", "mass")
_COVARIANCE = ("cov_xx", "cov_xy", "cov_yy")
_UNKNOWN_LEG = (
    "svfit() must know how each tau decayed. Take the objects from taus, muons or electrons, or "
    "give objects() a pdg_id of 15, 13 or 11."
)


def svfit(checker: "Checker", a: ast.expr, b: ast.expr) -> Node:
    """Check a call. The mass is missing where SVfit finds none."""
    legs = [column for part in (a, b) for column in _leg(checker.objects(part, *_MOMENTUM))]
    met = checker.scope.hidden_objects("met")
    if not met or met.domain or not {"px", *_COVARIANCE} <= set(met.names):
        reason = checker.scope.catalogue.absent.get("met.cov_xx", "")
        raise ExpressionError(
            "svfit() needs a met with its covariance. Add that in GeV² under [define], as in "
            f'met = "with_fields(met, cov_xx=..., cov_xy=..., cov_yy=...)". {reason}'.strip()
        )
    columns = [*legs, *map(met.field, ("px", "py", *_COVARIANCE))]
    domain = numbers.common_domain(column.domain for column in columns)
    inputs = [numbers.spread(column, domain) for column in columns]
    return called(Call(_masses, "svfit", "float", may_miss=True), inputs, domain)


def _leg(objects: Objects) -> list[Node]:
    code = source = objects.field(LEPTON)
    while source.operation in ("take", "same"):
        source = source.inputs[0]
    if source.operation == "constant" and not source.detail:
        raise ExpressionError(_UNKNOWN_LEG)
    code = numbers.refusing(numbers.compare("==", code, 0), code, _UNKNOWN_LEG)
    return [code, *map(objects.field, (DECAY_MODE, *_MOMENTUM))]


def _masses(_: object, *columns: Values) -> Values:
    from ... import svfit as estimator  # noqa: PLC0415

    masses = np.full(len(columns[0].values), np.nan)
    is_whole = np.ones(len(masses), bool)
    for column in columns:
        is_whole &= True if column.valid is None else column.valid
    if is_whole.any():
        rows = [column.values[is_whole] for column in columns]
        masses[is_whole] = estimator.svfit(dict(zip(estimator.FIELDS, rows, strict=True))).mass
    return Values(masses, None, np.isfinite(masses))
