"""How the report names things, and the paper's figures."""

TITLES = {2: "Z′ → ττ", 1: "W′ → τν"}
ESTIMATORS = {
    "mvis": "Visible mass",
    "mvismet": "m(τ, τ, MET)",
    "mttot": "Total mT",
    "svfit": "SVfit",
    "mt": "mT",
    "bdt": "XGBoost",
    "dnn": "DNN",
    "adversarial": "Adversarial",
    "symmetric": "Symmetric",
}
FITS = ESTIMATORS | {
    "symmetric": "Symmetric, 16% quantile",
    "symmetric_median": "Symmetric, median",
}
PREDICTORS = {
    "dnn": "DNN, with background",
    "dnn_alone": "DNN, signal alone",
    "adversarial": "Adversarial, with background",
    "adversarial_alone": "Adversarial, signal alone",
    "constant": "Constant",
    "generated": "Generated mass",
    "symmetric": "Symmetric, all masses",
    "svfit": "SVfit",
}
PROCESSES = {
    "z_tautau": "Z/γ* → ττ",
    "w_taunu": "W → τν",
    "z_nunu": "Z → νν + jet",
    "qcd": "Multijet",
}
PAPER_RESOLUTIONS = {
    2: {
        "dnn": {"3000": 0.0291, "4000": 0.0145, "5000": 0.0238, "6000": 0.0130},
        "svfit": {"3000": 0.290, "4000": 0.275, "5000": 0.274, "6000": 0.268},
    },
    1: {
        "dnn": {"3000": 0.072, "4000": 0.066, "5000": 0.057, "6000": 0.049},
        "adversarial": {"3000": 0.0452, "4000": 0.0368, "5000": 0.0395, "6000": 0.0163},
    },
}
"""Tables 2 and 5: rms / mean by the number of taus, the predictor and the pole."""


def tev(mass: str | float) -> str:
    """Return a mass in GeV as text in TeV."""
    return f"{float(mass) / 1000:g} TeV"
