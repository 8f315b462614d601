"""The names of a jet's variables. Settings import them without the kernels that compute them."""

from collections.abc import Callable
from typing import Annotated

from pydantic import AfterValidator

from .errors import suggest

KINEMATICS = ("pt", "eta", "phi", "mass")
OBSERVABLES = (
    *("delta_eta", "delta_phi", "m_tracks", "m_jet", "n_charged", "n_neutral"),
    *("abs_charge", "abs_jet_charge", "btag", "r_em", "r_track", "f_em", "e_had_over_em"),
    *("p_core1", "p_core2", "f_core1", "f_core2", "f_core3"),
    *("ptd2", "lha", "width", "mass_angularity", "tau1", "tau2", "tau3"),
)
FLIGHT_OBSERVABLES = (
    *("flight", "flight_significance", "chi2_prompt", "chi2_vertex"),
    *("n_measured", "n_displaced", "n_left_behind", "p_displaced", "significance_leading"),
)


def _one_of(names: tuple[str, ...]) -> Callable[[str], str]:
    def check(name: str) -> str:
        if (name := name.strip().lower()) not in names:
            raise ValueError(f"There is no such variable. {suggest(name, names)}")
        return name

    return check


Observable = Annotated[str, AfterValidator(_one_of(OBSERVABLES))]
JetVariable = Annotated[str, AfterValidator(_one_of(KINEMATICS + OBSERVABLES))]
