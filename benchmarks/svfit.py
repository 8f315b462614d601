"""Time SVfit on the reference events, beside the CPU time that ClassicSVfit took for them."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from timing import best_times

from rarefind.processors.svfit import FIELDS, svfit

REFERENCE = Path(__file__).parents[1] / "tests" / "reference" / "svfit-kappa6.csv"
COPIES = 200

if __name__ == "__main__":
    table = pd.read_csv(REFERENCE)
    for name in ("type1", "type2"):
        table[name] = table[name].map({"had": 15, "e": 11, "mu": 13})
    for sample, events in table.groupby("sample"):
        pairs = {name: np.tile(events[name].to_numpy(float), COPIES) for name in FIELDS}
        own = best_times(partial(svfit, pairs))[0] / (COPIES * len(events))
        peer = events["svfit_cpu_s"].median()
        print(f"{sample}: {1e6 * own:.1f} us/event, ClassicSVfit {peer:.3f} s: {peer / own:,.0f}x")
