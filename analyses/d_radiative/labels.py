"""The names that the report gives to modes, backgrounds, selections and uncertainties."""

MODES = ("Kππ", "K_S π", "Kπππ⁰", "K_S ππ⁰", "K_S πππ", "KKπ")
DRAWN_MODES = (
    r"$K^+\pi^-\pi^-$",
    r"$K_S\pi^-$",
    r"$K^+\pi^-\pi^-\pi^0$",
    r"$K_S\pi^-\pi^0$",
    r"$K_S\pi^+\pi^-\pi^-$",
    r"$K^+K^-\pi^-$",
)
ORIGINS = {
    "pi0_e_nu": ("π⁰ e ν", r"$\pi^0 e\nu$"),
    "kl_e_nu": ("K_L e ν", r"$K_L e\nu$"),
    "ks_e_nu": ("K_S e ν", r"$K_S e\nu$"),
    "other": ("Other D⁺ decays", "Other $D^+$"),
    "neutral_d": ("D⁰ pairs", r"$D^0\bar{D}^0$"),
    "no_d": ("Continuum", "Continuum"),
}
"""In words, and for a figure."""
UNCERTAINTIES = {
    "single_tags": "Single-tag yield",
    "tracking": "Positron tracking",
    "identification": "Positron identification",
    "photon": "Photon reconstruction",
    "model": "Signal model",
    "ensemble": "Spread of the ensemble",
    "domain_shift": "Domain shift",
    "simulation": "Size of the simulation",
}
TESTS = {"background_only": "No signal", "injected": "Injected signal", "pi0_e_nu": "π⁰ e ν"}
_SELECTIONS = {
    "before": "Before the classifier",
    "cuts": "Cuts",
    "bdt_raw": "XGBoost, not decorrelated",
    "bdt": "XGBoost, quantile map",
    "part_raw": "Transformer, not decorrelated",
    "part_map": "Transformer, quantile map",
}


def selection(name: str) -> str:
    """Return the title of a selection."""
    return _SELECTIONS.get(name) or name.replace("part_reweighted", "Transformer, reweighting ")
