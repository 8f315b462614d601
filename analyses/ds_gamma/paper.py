"""The published figures that ours stand beside."""

TITLE = "Identifying D Mesons from Radiative W Decays at the Large Hadron Collider"

TAGGERS = {
    "dnn": {"auc": 0.939, "eff_at_100": 0.38, "eff_at_1000": 0.15},
    "cnn": {"auc": 0.938, "eff_at_100": 0.35, "eff_at_1000": 0.09},
    "combined": {
        "auc": 0.956,
        "auc_gluon": 0.987,
        "auc_quark": 0.935,
        "eff_at_100": 0.47,
        "eff_at_1000": 0.15,
        "rejection_at_47": 100,
    },
    "combined_gluon": {"auc_gluon": 0.991},
    "combined_quark": {"auc_quark": 0.946},
}

SCORE_CUT = 0.75
TAG_EFFICIENCY = 0.79
LUMINOSITY = 1000.0
EFFICIENCY_W_PLUS = 0.155
EFFICIENCY_W_MINUS = 0.187
BACKGROUND = 930_000
LIMIT = 2.87e-4
