"""The config's ``[files]`` section: where event files keep what the readers need."""

from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from .cuts import Section
from .errors import suggest

# A working point's place in its list is its number in NanoAOD.
TauPoint = Literal[
    "none", "VVVLoose", "VVLoose", "VLoose", "Loose", "Medium", "Tight", "VTight", "VVTight"
]
TauMuonPoint = Literal["none", "VLoose", "Loose", "Medium", "Tight"]
PhotonPoint = Literal["none", "Loose", "Medium", "Tight"]
ElectronPoint = Literal["none", "Veto", "Loose", "Medium", "Tight"]


class DelphesNames(Section):
    """The names that the Delphes card's TreeWriter gives the collections."""

    jets: str = "Jet"
    photons: str = "Photon"
    electrons: str = "Electron"
    muons: str = "Muon"
    met: str = "MissingET"
    eflow_tracks: str = "EFlowTrack"
    eflow_photons: str = "EFlowPhoton"
    eflow_neutral_hadrons: str = "EFlowNeutralHadron"
    towers: str = "Tower"
    flow_candidates: str = "ParticleFlowCandidate"
    particles: str = "Particle"
    genjets: str = "GenJet"
    genmet: str = "GenMissingET"


class NanoAODChoices(Section):
    """Which objects of CMS NanoAOD count."""

    met: Literal["auto", "MET", "PFMET", "PuppiMET"] = "auto"
    """auto takes the first of MET, PFMET and PuppiMET that the file has."""
    tau_id: Literal["auto", "DeepTau2018v2p5", "DeepTau2017v2p1"] = "auto"
    """auto takes DeepTau2018v2p5 if the file has it, else DeepTau2017v2p1."""
    tau_vs_jet: TauPoint = "Medium"
    tau_vs_electron: TauPoint = "VVLoose"
    tau_vs_muon: TauMuonPoint = "VLoose"
    photon_id: PhotonPoint = "Medium"
    electron_id: ElectronPoint = "Veto"
    jets: Literal["Jet", "FatJet"] = "Jet"
    """The jets with R = 0.4, or those with R = 0.8."""
    pileup: Literal["auto", "CHS", "PUPPI"] = "auto"
    """How the jets were cleaned of pileup: CHS up to NanoAODv9, and PUPPI since."""
    btag: str = "btagDeepFlavB"
    """The jets' b-tag score; "" tags no jet."""
    btag_cut: float = 0.3
    overlap: float = Field(default=0.4, ge=0)
    """A jet within this dR of an isolated photon or lepton is that object; 0 keeps all jets."""

    @property
    def jet_radius(self) -> float:
        """The radius of the chosen jets."""
        return 0.8 if self.jets == "FatJet" else 0.4


class Ntuple(Section):
    """A flat tree of your own."""

    tree: str = ""
    """Its name, unless the dataset JSON gives it."""
    columns: dict[str, str | float] = Field(default_factory=dict)
    """The branch, or a constant, for each column of a skim, as in {met_pt = "met", weight = 1}."""
    event_numbers: tuple[str, ...] = ()
    """The branches that identify an event, as in ["runNumber", "eventNumber"]."""
    energy_unit: Literal["GeV", "MeV"] = "GeV"
    length_unit: Literal["mm", "cm"] = "mm"

    @model_validator(mode="after")
    def _name_known_columns(self) -> Self:
        for name in self.columns:
            from .records import LHC_PARTS, column_names  # noqa: PLC0415 - It loads awkward.

            known = [each for each in column_names(LHC_PARTS) if each != "identity"]
            if name not in known:
                raise ValueError(f"There is no column {name!r}. {suggest(name, known)}")
        return self


class Layout(Section):
    """How the event files are read."""

    mix_detectors: bool = False
    """Accept files of different formats or detectors together."""
    jet_radius: float | None = Field(default=None, gt=0)
    """The R of the jets in files that do not record it. It is checked against the constituents."""
    delphes: DelphesNames = DelphesNames()
    nanoaod: NanoAODChoices = NanoAODChoices()
    ntuple: Ntuple = Ntuple()

    is_data: ClassVar[bool] = False

    def unweighted(self) -> "Layout":
        """Return the layout for collision data, whose ntuples lack the weight and the truth."""
        return _CollisionLayout(**dict(self))


class _CollisionLayout(Layout):
    """Keeps the mapping as the config has it, since a skim's header is compared with that."""

    is_data: ClassVar[bool] = True


STOCK = Layout()
