"""A covariance of the MET for Delphes, which gives none, so that ``svfit`` works there too."""

from ...jagged import Vector, as_records
from ...met_resolution import MetResolution, jet_sums
from ..objects import Column, Objects
from ..recipes import derived


def with_modelled_covariance(met: Objects, jets: Objects) -> Objects:
    """Return the MET with the covariance that :class:`.MetResolution` predicts from all jets."""
    rows = derived(_covariance, jets.starts, jets["pt"], jets["phi"])
    terms = {
        name: Column("float", derived(lambda all_rows, row=row: all_rows[row].copy(), rows))
        for row, name in enumerate(("cov_xx", "cov_xy", "cov_yy"))
    }
    return Objects({**met.fields, **terms}, origin=met.origin)


def _covariance(starts: Vector, pt: Vector, phi: Vector) -> Vector:
    return MetResolution().covariance(jet_sums(as_records({"pt": pt, "phi": phi}, starts)))
