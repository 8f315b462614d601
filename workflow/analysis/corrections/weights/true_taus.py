"""The identified taus that a tau of the truth record has made."""

import numpy as np

from .....processors import delphes
from .....processors.expressions import Formula, Frame, Scope, Term, Values, computed
from .....processors.expressions.formula import Place, PlacedError
from .....processors.jagged import Vector, as_records, flat
from .....processors.records import TAU
from ..building import combined

TRUE_TAUS = "true_taus"
_HADRONIC_TAU = 5
"""The value of NanoAOD's ``Tau_genPartFlav``."""
_DIRECTION = ("pt", "eta", "phi")


def true_taus(scope: Scope, place: Place) -> Term:
    """Return those of the scope's ``taus``."""
    taus = scope.compile(Formula("taus", place))
    if "genPartFlav" in taus.fields:
        return combined(scope, f"x[x.genPartFlav == {_HADRONIC_TAU}]", place, x=taus)
    if scope.catalogue.format != delphes.FORMAT:
        raise PlacedError(
            f"These taus do not say which are true. Select them under [define], as {TRUE_TAUS}.",
            place,
        )
    generated = scope.compile(Formula(f"events.Particle[abs(events.Particle.PID) == {TAU}]", place))
    columns = [objects.field(name) for objects in (taus, generated) for name in _DIRECTION]
    is_true = computed(_is_matched, *columns, kind="bool", like=taus, name=TRUE_TAUS)
    return combined(scope, "x[is_true]", place, x=taus, is_true=is_true)


def _is_matched(_frame: Frame, *columns: Values) -> Vector:
    from .....processors.tau_candidates import is_true_tau  # noqa: PLC0415 - It loads kernels.

    taus, generated = (
        as_records(
            {
                name: column.values.astype(np.float32)
                for name, column in zip(_DIRECTION, part, strict=True)
            }
            | {"pdg": np.full(len(part[0].values), TAU)},
            np.array(part[0].offsets),
        )
        for part in (columns[:3], columns[3:])
    )
    return flat(is_true_tau(taus, generated))
