"""The fifth ADL query as a coffea script that makes its plot and its ROOT file.

python coffea_plot.py EVENTS.root FOLDER
"""

import sys
from pathlib import Path

import awkward as ak
import hist
import matplotlib.pyplot as plt
import mplhep
import uproot
from coffea.nanoevents import NanoAODSchema, NanoEventsFactory

NanoAODSchema.warn_missing_crossrefs = False
path, folder = sys.argv[1], Path(sys.argv[2])
events = NanoEventsFactory.from_root({path: "Events"}, schemaclass=NanoAODSchema).events()
first, second = ak.unzip(ak.combinations(events.Muon, 2))
mass = (first + second).mass
has_z = ak.any((first.charge != second.charge) & (mass > 60) & (mass < 120), axis=1)
met = hist.Hist.new.Reg(100, 0, 200, label="Missing pT [GeV]").Weight().fill(events.MET.pt[has_z])

with uproot.recreate(folder / "histograms.root") as file:
    file["all/met/data"] = met
figure, axes = plt.subplots()
mplhep.histplot(met, histtype="errorbar", color="black", label="Data", flow="none", ax=axes)
axes.set_ylabel("Events / 2 GeV")
axes.legend()
for suffix in ("png", "pdf"):
    figure.savefig(folder / f"met.{suffix}")
