"""The Pythia and Delphes cards of a batch.

Delphes' cards are GPL, so ours ``source`` the installed ones and override what differs.
"""

from ..processors.records import HARD_PARTON_STATUS, PARTON_IDS, TRUTH_IDS
from .recipes import Batch

LHE_NAME = "events.lhe"
CARDS_LINK = "cards"

_TRACK_KINDS = {"ChargedHadron": "chargedHadrons", "Electron": "electrons", "Muon": "muons"}

# Writing only what a skim needs makes a batch about twice as fast.
_SKIM_BRANCHES = """
set TreeWriter::Branch {
  TruthMerger/particles Particle GenParticle
  GenJetFinder/jets GenJet Jet
  HCal/eflowTracks EFlowTrack Track
  ECal/eflowPhotons EFlowPhoton Tower
  HCal/eflowNeutralHadrons EFlowNeutralHadron Tower
  UniqueObjectFinder/jets Jet Jet
  UniqueObjectFinder/electrons Electron Electron
  UniqueObjectFinder/photons Photon Photon
  UniqueObjectFinder/muons Muon Muon
  MissingET/momentum MissingET MissingET
  GenMissingET/momentum GenMissingET MissingET
}
"""
_STOCK_BRANCHES = "set FastJetFinder::ComputeNsubjettiness 1"


def pythia_card(batch: Batch) -> str:
    """Return the Pythia settings of a batch."""
    if batch.lhe is None:
        process = (f"Beams:eCM = {batch.collider.energy}", *batch.sample.hard_process)
    else:
        process = ("Beams:frameType = 4", f"Beams:LHEF = {LHE_NAME}")
    lines = (
        f"Main:numberOfEvents = {batch.events}",
        "Random:setSeed = on",
        f"Random:seed = {batch.seed}",
        "Next:numberShowEvent = 0",
        f"Tune:pp = {batch.collider.tune}",
        *process,
        *batch.sample.decays,
    )
    return "\n".join(lines) + "\n"


def delphes_card(batch: Batch, *, stock_output: bool) -> str:
    """Return the stock card with particle-flow jets and smeared impact parameters.

    ``stock_output`` keeps the stock branches; it does not change the events.
    """
    collider = batch.collider
    resolution = collider.track_resolution
    smearing = {kind: _track_smearing(kind, resolution) for kind in _TRACK_KINDS if resolution}
    unused = "" if stock_output else "FatJetFinder"
    # TrackSmearing restores the true momentum, so it must run before the momentum smearing.
    return f"""
source {CARDS_LINK}/{collider.card}.tcl
set RandomSeed {batch.seed}
set FastJetFinder::InputArray EFlowMerger/eflow
set FastJetFinder::ParameterR {collider.jet_radius}
set GenJetFinder::ParameterR {collider.jet_radius}

set StockPath $ExecutionPath
set ExecutionPath {{TruthFilter PartonFilter TruthMerger}}
foreach step $StockPath {{
  if {{$step == "ChargedHadronMomentumSmearing"}} {{
    {"; ".join(f"add ExecutionPath {kind}TrackSmearing" for kind in smearing)}
  }}
  if {{$step != "{unused}"}} {{ add ExecutionPath $step }}
}}
{"".join(smearing.values())}{_truth_record()}{_STOCK_BRANCHES if stock_output else _SKIM_BRANCHES}
"""


def _track_smearing(kind: str, resolution: str) -> str:
    return f"""
module TrackSmearing {kind}TrackSmearing {{
  set InputArray {kind}TrackingEfficiency/{_TRACK_KINDS[kind]}
  set OutputArray tracks
  set Bz $::ParticlePropagator::Bz
  source {CARDS_LINK}/{resolution}.tcl
}}
set {kind}MomentumSmearing::InputArray {kind}TrackSmearing/tracks
"""


def _truth_record() -> str:
    return f"""
module PdgCodeFilter TruthFilter {{
  set InputArray Delphes/allParticles
  set OutputArray particles
  set Invert true
  add PdgCode {_both_signs(TRUTH_IDS)}
}}
module PdgCodeFilter PartonFilter {{
  set InputArray Delphes/allParticles
  set OutputArray particles
  set Invert true
  set RequireStatus true
  set Status {HARD_PARTON_STATUS}
  add PdgCode {_both_signs(PARTON_IDS)}
}}
module Merger TruthMerger {{
  add InputArray TruthFilter/particles
  add InputArray PartonFilter/particles
  set OutputArray particles
}}
"""


def _both_signs(codes: tuple[int, ...]) -> str:
    return " ".join(f"{code} {-code}" for code in codes)
