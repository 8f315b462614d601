"""The simulated samples of the search, at the sizes of each preset."""

from typing import Any

from ...simulation.bes3.channels import NOT_TAGS, TAGS, Channel
from ...simulation.bes3.form_factors import SINGLE_POLE, SOFT_POLE
from ...simulation.bes3.recipes import CharmSample, Detector, StorageRing

COLLIDER = StorageRing()
SHIFTED_DETECTOR = Detector(
    inner_material=0.016,
    momentum_resolution=0.0055,
    dedx_resolution=0.063,
    crystal_noise=0.00024,
    shower_width=1.03,
    energy_scale=0.995,
    background_photons=4.2,
)
"""Stands for the real detector in the study of the domain shift."""

_PRESETS = ("demo", "standard", "paper")
_NO_ELECTRON = (Channel.OTHER_HADRONS, Channel.MU_OR_TAU)


def _tagged(*channels: Channel, **options: Any) -> dict[str, Any]:
    return {"first": TAGS, "second": channels, **options}


def _background(*channels: Channel, **options: Any) -> dict[str, Any]:
    return _tagged(*channels, positron_filter=True, **options)


# Name: process, thousands of events in each preset, and recipe. From pi0_e_nu to untagged, the
# samples hold every D+ D- event exactly once.
_SAMPLES: dict[str, tuple[str, tuple[int, int, int], dict[str, Any]]] = {
    "signal": ("signal", (16, 300, 5500), _tagged(Channel.GAMMA_E_NU, form_factors=SOFT_POLE)),
    "signal_alternative": (
        "signal_alternative",
        (6, 80, 1000),
        _tagged(Channel.GAMMA_E_NU, form_factors=SINGLE_POLE),
    ),
    "pi0_e_nu_shifted": (
        "pi0_e_nu_shifted",
        (10, 120, 1000),
        _tagged(Channel.PI0_E_NU, detector=SHIFTED_DETECTOR),
    ),
    "pi0_e_nu": ("pi0_e_nu", (24, 650, 10_000), _tagged(Channel.PI0_E_NU)),
    "kl_e_nu": ("kl_e_nu", (130, 4000, 90_000), _background(Channel.KL_E_NU)),
    "ks_e_nu_neutral": ("ks_e_nu", (90, 1300, 30_000), _background(Channel.KS_E_NU, prongs="one")),
    "ks_e_nu_charged": (
        "ks_e_nu",
        (20, 900, 20_000),
        _background(Channel.KS_E_NU, prongs="several"),
    ),
    "other_e_nu_one_prong": (
        "other_dplus",
        (20, 700, 10_000),
        _background(Channel.OTHER_E_NU, prongs="one"),
    ),
    "other_e_nu_several_prongs": (
        "other_dplus",
        (3, 200, 20_000),
        _background(Channel.OTHER_E_NU, prongs="several"),
    ),
    "no_electron_one_prong": (
        "other_dplus",
        (3, 300, 50_000),
        _background(*_NO_ELECTRON, prongs="one"),
    ),
    "no_electron_several_prongs": (
        "other_dplus",
        (2, 100, 20_000),
        _background(*_NO_ELECTRON, prongs="several"),
    ),
    "two_tags": ("other_dplus", (2, 100, 10_000), _background(*TAGS)),
    "untagged": (
        "other_dplus",
        (2, 200, 50_000),
        {"first": NOT_TAGS, "second": NOT_TAGS, "positron_filter": True},
    ),
    "charged_pairs": ("single_tag", (40, 300, 20_000), {}),
    "neutral_pairs": ("single_tag", (15, 150, 20_000), {"pair": "neutral"}),
    "continuum": ("single_tag", (15, 200, 40_000), {"pair": "light_quarks"}),
}

SAMPLES = {
    preset: [
        CharmSample(name=name, events=1000 * sizes[column], metadata={"process": process}, **recipe)
        for name, (process, sizes, recipe) in _SAMPLES.items()
    ]
    for column, preset in enumerate(_PRESETS)
}
