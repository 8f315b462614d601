"""Time the whole of ``rarefind features`` beside the same in coffea, awkward and fastjet."""

import sys
from pathlib import Path

import awkward as ak
import numpy as np
from samples import FOLDER, repeated, simulated
from timing import compare_commands, rarefind, time_command

PEER = Path(__file__).with_name("coffea_features.py")
OURS, THEIRS = FOLDER / "jets.parquet", FOLDER / "peer.parquet"

if __name__ == "__main__":
    stock = simulated()
    for events, repeats in ((10_000, 3), (200_000, 1)):
        files = repeated(stock, events)
        own = rarefind("features", *files, "--out", OURS, repeats=repeats)
        peer = time_command(sys.executable, PEER, THEIRS, *files, repeats=repeats)
        ours, theirs = ak.from_parquet(OURS), ak.from_parquet(THEIRS)
        for name in theirs.fields:
            np.testing.assert_allclose(ours[name], theirs[name], rtol=1e-4, atol=1e-4, err_msg=name)
        compare_commands(f"features, {events:,} events", own, "coffea", peer)
