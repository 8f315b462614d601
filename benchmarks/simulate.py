"""Time ``rarefind simulate`` beside DelphesPythia8 with the stock card, on the same collisions."""

import tempfile
from pathlib import Path

import numpy as np
import uproot
from samples import EVENTS, delphes
from timing import compare_commands, rarefind, time_command

from rarefind.analyses.ds_gamma import SEARCH
from rarefind.simulation.campaign import Campaign
from rarefind.simulation.cards import pythia_card

SAMPLE = "qq"

if __name__ == "__main__":
    installation = delphes()
    collider, samples = SEARCH.simulation("standard")
    chosen = [each.model_copy(update={"events": EVENTS}) for each in samples if each.name == SAMPLE]
    with tempfile.TemporaryDirectory() as name:
        campaign = Campaign(chosen, collider, Path(name))
        [batch] = campaign.batches()
        own = rarefind(
            "simulate", "ds-gamma", "--samples", SAMPLE, "--events", EVENTS, "--out", name
        )
        settings, output = Path(name, "pythia.cmnd"), Path(name, "stock.root")
        settings.write_text(pythia_card(batch))
        command = [installation.program, installation.cards / f"{collider.card}.tcl"]
        peer = time_command(*command, settings, output, env=installation.environment())
        # The detector's random numbers differ, but the generated events must not.
        with uproot.open(output) as stock, uproot.open(campaign.path(batch)) as skim:
            theirs = stock["Delphes"]["GenMissingET.MET"].array()[:, 0]
            np.testing.assert_allclose(skim["Skim"]["genmet_pt"].array(), theirs, atol=1e-3)
    compare_commands(f"simulate, {EVENTS:,} events", own, "DelphesPythia8", peer)
