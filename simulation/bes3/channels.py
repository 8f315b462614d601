"""The decays of the D+, as channels that do not overlap, and their branching fractions.

The fraction of pi0 e nu is the one that the paper quotes. The others are rounded world averages.
"""

from collections.abc import Iterable
from enum import StrEnum


class Channel(StrEnum):
    """A group of D+ decays. A tag includes every decay of its K_S and pi0."""

    K_PI_PI = "k_pi_pi"
    KS_PI = "ks_pi"
    K_PI_PI_PI0 = "k_pi_pi_pi0"
    KS_PI_PI0 = "ks_pi_pi0"
    KS_PI_PI_PI = "ks_pi_pi_pi"
    K_K_PI = "k_k_pi"
    OTHER_HADRONS = "other_hadrons"
    GAMMA_E_NU = "gamma_e_nu"
    PI0_E_NU = "pi0_e_nu"
    KL_E_NU = "kl_e_nu"
    KS_E_NU = "ks_e_nu"
    OTHER_E_NU = "other_e_nu"
    MU_OR_TAU = "mu_or_tau"


TAG_PRODUCTS = {
    Channel.K_PI_PI: (-321, 211, 211),
    Channel.KS_PI: (310, 211),
    Channel.K_PI_PI_PI0: (-321, 211, 211, 111),
    Channel.KS_PI_PI0: (310, 211, 111),
    Channel.KS_PI_PI_PI: (310, 211, 211, -211),
    Channel.K_K_PI: (321, -321, 211),
}
TAGS = tuple(TAG_PRODUCTS)
GENERIC = tuple(channel for channel in Channel if channel != Channel.GAMMA_E_NU)
"""All known decays; their fractions add up to 1."""
NOT_TAGS = tuple(channel for channel in GENERIC if channel not in TAGS)

DecayTable = dict[tuple[int, ...], float]
"""Branching fractions by the products of a channel of Pythia's table."""

_WITH_EITHER_LEPTON: DecayTable = {
    (-10313,): 2.3e-3,
    (-315,): 3e-4,
    (331,): 2.0e-4,
    (-321, 211): 2.3e-3,
    (311, 111): 1.2e-3,
}


def _semileptonic(lepton: int, hadrons: DecayTable) -> DecayTable:
    table = hadrons | _WITH_EITHER_LEPTON
    return {(-lepton, lepton + 1, *products): share for products, share in table.items()}


LEPTONIC_TABLES: dict[Channel, DecayTable] = {
    Channel.OTHER_E_NU: _semileptonic(
        11, {(-313,): 0.0540, (113,): 1.90e-3, (223,): 1.69e-3, (221,): 1.11e-3}
    ),
    Channel.MU_OR_TAU: {(-13, 14): 3.74e-4, (-15, 16): 1.20e-3}
    | _semileptonic(
        13,
        {
            (311,): 0.0876,
            (-313,): 0.0527,
            (111,): 3.50e-3,
            (113,): 2.4e-3,
            (223,): 1.77e-3,
            (221,): 1.04e-3,
        },
    ),
}

_KNOWN = {
    Channel.K_PI_PI: 0.0938,
    Channel.KS_PI: 0.01562,
    Channel.K_PI_PI_PI0: 0.0625,
    Channel.KS_PI_PI0: 0.0736,
    Channel.KS_PI_PI_PI: 0.0310,
    Channel.K_K_PI: 0.00968,
    Channel.PI0_E_NU: 3.63e-3,
    Channel.KL_E_NU: 0.0436,
    Channel.KS_E_NU: 0.0436,
    **{channel: sum(table.values()) for channel, table in LEPTONIC_TABLES.items()},
}
FRACTIONS = _KNOWN | {Channel.OTHER_HADRONS: 1 - sum(_KNOWN.values()), Channel.GAMMA_E_NU: 1e-5}
"""That of the signal is only the reference to which its cross-section belongs."""


def fraction(channels: Iterable[Channel]) -> float:
    """Return the summed branching fraction."""
    return sum(FRACTIONS[channel] for channel in channels)
