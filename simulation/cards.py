"""The Pythia and Delphes cards of a batch.

Delphes' cards are GPL, so ours ``source`` the installed ones and override what differs.
"""

from ..processors.records import HARD_PARTON_STATUS, PARTON_IDS, TRUTH_IDS
from .recipes import Batch, Collider, Sample

LHE_NAME = "events.lhe"
CARDS_LINK = "cards"
PILEUP_NAME = "minimum-bias.pileup"
PILEUP_CARD = "delphes_card_ATLAS_PileUp"
PILEUP_INCLUDE = "trackResolutionATLAS.tcl"
"""The pileup card looks for this file beside the card that sources it."""

_TRACK_KINDS = {"ChargedHadron": "chargedHadrons", "Electron": "electrons", "Muon": "muons"}
_JET_ALGORITHMS = {"kt": 4, "cambridge": 5, "anti-kt": 6}

# Writing only what a skim needs makes a batch about twice as fast.
_SKIM_BRANCHES = """
set TreeWriter::Branch {
  TruthMerger/particles Particle GenParticle
  GenJetFinder/jets GenJet Jet
  UniqueObjectFinder/jets Jet Jet
  UniqueObjectFinder/electrons Electron Electron
  UniqueObjectFinder/photons Photon Photon
  UniqueObjectFinder/muons Muon Muon
  MissingET/momentum MissingET MissingET
  GenMissingET/momentum GenMissingET MissingET
}
"""
_STOCK_BRANCHES = "set FastJetFinder::ComputeNsubjettiness 1"

# The card's own TrackSmearing is skipped. Its jets are corrected by area times density, which
# must be measured on what they are made of.
_PILEUP_WIRING = f"""
set PileUpMerger::PileUpFile {PILEUP_NAME}
set Calorimeter::TrackInputArray TrackMerger/tracks
set TauTagging::TrackInputArray TrackMerger/tracks
set EFlowMergerAllTracks::InputArray {{
  TrackMerger/tracks Calorimeter/eflowPhotons Calorimeter/eflowNeutralHadrons
}}
set Rho::InputArray EFlowMerger/eflow
"""

# The calorimeter ends at 4.9, and a displaced vertex moves that edge by under 0.1.
MINIMUM_BIAS_CARD = """
set ExecutionPath {Acceptance TreeWriter}
module Efficiency Acceptance {
  set InputArray Delphes/stableParticles
  set OutputArray particles
  set UseMomentumVector true
  set EfficiencyFormula {abs(eta) < 5.2}
}
module TreeWriter TreeWriter {
  add Branch Acceptance/particles Particle GenParticle
}
"""


def pythia_card(batch: Batch) -> str:
    """Return the Pythia settings of a batch."""
    if batch.lhe is None:
        process = (f"Beams:eCM = {batch.collider.energy}", *batch.sample.hard_process)
    else:
        shower = batch.source.shower if batch.source else ()
        process = ("Beams:frameType = 4", f"Beams:LHEF = {LHE_NAME}", *shower)
    lines = (
        f"Main:numberOfEvents = {batch.events}",
        "Random:setSeed = on",
        f"Random:seed = {batch.seed}",
        "Next:numberShowEvent = 0",
        f"Tune:pp = {batch.tune}",
        *process,
        *batch.sample.decays,
    )
    return "\n".join(lines) + "\n"


def delphes_card(batch: Batch, *, stock_output: bool) -> str:
    """Return the stock card with particle-flow jets and smeared impact parameters.

    ``stock_output`` keeps the stock branches; it does not change the events.
    """
    collider, pileup = batch.collider, batch.sample.pileup
    resolution = collider.track_resolution
    smearing = {kind: _track_smearing(kind, resolution) for kind in _TRACK_KINDS if resolution}
    if pileup:
        card, unused = PILEUP_CARD, "TrackSmearing"
        overrides = f"{_PILEUP_WIRING}set PileUpMerger::MeanPileUp {pileup.mean}"
    else:
        card, unused, overrides = collider.card, "" if stock_output else "FatJetFinder", ""
    # TrackSmearing restores the true momentum, so it must run before the momentum smearing.
    return f"""
source {CARDS_LINK}/{card}.tcl
set RandomSeed {batch.seed}
{_jet_finders(collider)}{overrides}

set StockPath $ExecutionPath
set ExecutionPath {{TruthFilter PartonFilter TruthMerger}}
foreach step $StockPath {{
  if {{$step == "ChargedHadronMomentumSmearing"}} {{
    {"; ".join(f"add ExecutionPath {kind}TrackSmearing" for kind in smearing)}
  }}
  if {{$step != "{unused}"}} {{ add ExecutionPath $step }}
}}
{"".join(smearing.values())}{_truth_record(batch.sample)}
{_branches(batch.sample, stock_output=stock_output)}
"""


def _jet_finders(collider: Collider) -> str:
    return "set FastJetFinder::InputArray EFlowMerger/eflow\n" + "".join(
        f"set {finder}::ParameterR {collider.jet_radius}\n"
        f"set {finder}::JetAlgorithm {_JET_ALGORITHMS[collider.jet_algorithm]}\n"
        for finder in ("FastJetFinder", "GenJetFinder")
    )


def _branches(sample: Sample, *, stock_output: bool) -> str:
    ecal, hcal = ("Calorimeter", "Calorimeter") if sample.pileup else ("ECal", "HCal")
    constituents = f"""
add TreeWriter::Branch {hcal}/eflowTracks EFlowTrack Track
add TreeWriter::Branch {ecal}/eflowPhotons EFlowPhoton Tower
add TreeWriter::Branch {hcal}/eflowNeutralHadrons EFlowNeutralHadron Tower
"""
    if not stock_output:
        return _SKIM_BRANCHES + constituents
    return _STOCK_BRANCHES + (constituents if sample.pileup else "")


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


def _truth_record(sample: Sample) -> str:
    meson = (sample.radiative_decay.meson,) if sample.radiative_decay else ()
    return f"""
module PdgCodeFilter TruthFilter {{
  set InputArray Delphes/allParticles
  set OutputArray particles
  set Invert true
  add PdgCode {_both_signs((*TRUTH_IDS, *meson))}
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
