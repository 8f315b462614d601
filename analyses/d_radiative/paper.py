"""The paper's numbers, which the report shows for comparison. No result uses them."""

SINGLE_TAGS = (5552.8e3, 656.5e3, 1723.7e3, 1442.4e3, 790.2e3, 481.4e3)
SINGLE_EFFICIENCY = (0.5110, 0.5142, 0.2440, 0.2645, 0.2959, 0.4091)
DOUBLE_EFFICIENCY = (0.1078, 0.1069, 0.0542, 0.0557, 0.0662, 0.0896)
LIMIT = 1.2e-5
EARLIER_LIMIT = 3.0e-5

PREDICTIONS = {
    "Light-front quark model": (0.69e-5, 0.0, 0.0),
    "Non-relativistic quark model": (0.46e-5, 0.0, 0.0),
    "Relativistic quark model": (3.34e-5, 0.0, 0.0),
    "Perturbative QCD": (8.2e-5, 6.5e-5, 6.5e-5),
    "QCD factorisation, ref. 18": (2.81e-5, 0.0, 0.0),
    "QCD factorisation, ref. 19": (1.92e-5, 0.0, 0.0),
    "QCD factorisation, ref. 10, first": (1.88e-5, 0.29e-5, 0.36e-5),
    "QCD factorisation, ref. 10, second": (2.31e-5, 0.54e-5, 0.65e-5),
}
"""Table 1: each branching fraction with its errors downwards and upwards."""
