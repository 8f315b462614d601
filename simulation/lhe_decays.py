"""Which of a sample's forced decays apply to an LHE file, and at what branching fraction."""

import re
import statistics
import tempfile
from collections.abc import Sequence
from typing import NamedTuple

from ..processors.errors import InputError
from ..processors.records import BOSON_IDS, HIGGS, TAU
from . import lhe
from .lhe_survey import Survey, is_new
from .pythia_settings import particle_of
from .recipes import HADRONIC_TAU_SHARE, HADRONIC_TAUS, Sample

_TOP, _Z, _W, _Z_PRIME = 6, 23, 24, 32
_DECAY_TO = {_TOP: {_W}, HIGGS: {_Z, _W}}
"""The bosons that a particle of the Standard Model decays to."""
_SAME_MASS = 0.03
_SAME_SUM = 0.01


class Decays(NamedTuple):
    """A sample with the decays that apply to a file."""

    sample: Sample
    branching_fraction: float
    """Of the forced decays of bosons. That of taus is in the sample's weight."""


class _Resonance(NamedTuple):
    open_fraction: float
    tau_counts: frozenset[int]
    """The numbers of taus in its open channels."""


def fit_decays(sample: Sample, file: Survey) -> Decays:
    """Return the sample without the forced decays of particles that the file decays or lacks."""
    sample = _with_radiative_boson(sample, file)
    undecayed = {code for shape in file.topologies for code in shape.outgoing}
    forced = sorted(set(map(particle_of, sample.decays)) & set(BOSON_IDS) & undecayed)
    # Pythia takes its own mass for a new boson if the header has none.
    settings = [f"{code}:m0 = {_mass(file, code)}" for code in forced if is_new(code)]
    settings += [line for line in sample.decays if particle_of(line) in forced]
    resonances = _resonances(file, settings, undecayed) if sample.decays else {}
    fraction = 1.0
    for code in forced:
        _check_forced(sample, file, code, resonances)
        fraction *= 1 if sample.radiative_decay else resonances[code].open_fraction
    settings += [line for line in sample.decays if particle_of(line) not in BOSON_IDS]
    weight = sample.weight
    if HADRONIC_TAUS in settings and weight != 1:  # Otherwise a stated cross-section holds it.
        taus = _taus_in_every_event(file, resonances)
        weight = HADRONIC_TAU_SHARE**taus
        if not taus:
            settings.remove(HADRONIC_TAUS)
    _check_signal(sample, file, forced)
    return Decays(sample.model_copy(update={"decays": tuple(settings), "weight": weight}), fraction)


def _with_radiative_boson(sample: Sample, file: Survey) -> Sample:
    """Pythia knows no spin of a boson from an LHE file, and keeps a decay that the file has."""
    if (decay := sample.radiative_decay) is None:
        return sample
    present = {code for shape in file.topologies for code in (*shape.outgoing, *shape.decayed)}
    # The Z' stands in for the Z only in Pythia's own hard process.
    boson = _Z if decay.boson == _Z_PRIME and _Z_PRIME not in present else decay.boson
    left = {shape.outgoing.count(boson) for shape in file.topologies}
    has_meson = all(decay.meson in (*shape.outgoing, *shape.decayed) for shape in file.topologies)
    if boson not in present or not (left == {1} or (left == {0} and has_meson)):
        raise InputError(
            f"{file.path}: {sample.name} needs one particle {boson} in every event, either "
            f"undecayed or decayed to {decay.meson} and a photon. Name the sample that the file "
            "stands for with --samples."
        )
    decays = tuple(re.sub(f"^{decay.boson}:", f"{boson}:", line) for line in sample.decays)
    decay = decay.model_copy(update={"boson": boson, "isotropic": left == {1}})
    return sample.model_copy(update={"radiative_decay": decay, "decays": decays})


def _resonances(file: Survey, settings: Sequence[str], codes: set[int]) -> dict[int, _Resonance]:
    """Ask Pythia which particles it will decay, under these settings and the file's tables."""
    import pythia8mc  # noqa: PLC0415 - Only LHE files need it here.

    blocks = lhe.blocks(file.path)
    pythia = pythia8mc.Pythia("", False)  # noqa: FBT003
    with tempfile.NamedTemporaryFile("w", encoding="latin-1", suffix=".lhe") as start:
        start.write(lhe.for_pythia(next(blocks) + next(blocks) + lhe.END, {}))
        start.flush()
        source = ("Beams:frameType = 4", f"Beams:LHEF = {start.name}", "PartonLevel:all = off")
        quiet = ("Print:quiet = on", "SLHA:verbose = 0")
        for setting in (*quiet, *source, "SLHA:allowUserOverride = on", *settings):
            pythia.readString(setting)
        if not pythia.init():
            raise InputError(f"{file.path}: Pythia cannot read its header, for the reason above.")
    particles, resonances = pythia.particleData, {}
    for code in codes:
        if particles.isResonance(code) and particles.mayDecay(code):
            entry = particles.particleDataEntryPtr(code)
            channels = [entry.channel(index) for index in range(entry.sizeChannels())]
            taus = (
                sum(abs(channel.product(index)) == TAU for index in range(channel.multiplicity()))
                for channel in channels
                if channel.onMode()
            )
            resonances[code] = _Resonance(particles.resOpenFrac(code), frozenset(taus))
    return resonances


def _check_forced(
    sample: Sample, file: Survey, code: int, resonances: dict[int, _Resonance]
) -> None:
    """Raise unless every event holds this boson once, with a known branching fraction."""
    where = f"{file.path}: {sample.name} forces the decay of particle {code}, but"
    if code not in resonances or not resonances[code].open_fraction:
        raise InputError(
            f"{where} the file's decay table gives it no width or lacks that channel. Correct the "
            "table, or decay the particle in the file."
        )
    shares = _stated_fractions(file, code)
    if shares and code not in {_Z, _W} and abs(sum(shares) - 1) > _SAME_SUM:
        raise InputError(
            f"{where} the branching fractions in its decay table add up to {sum(shares):g}, which "
            "Pythia would scale to 1. List all channels."
        )
    for parent in set(resonances) - {code}:
        if is_new(parent) or code in _DECAY_TO.get(parent, ()):
            raise InputError(
                f"{where} the undecayed particle {parent} can decay to more of them, so the "
                "branching fraction is unknown. Decay the particles in the file, as MadSpin does."
            )
    copies, *others = {shape.outgoing.count(code) for shape in file.topologies}
    if others:
        raise InputError(
            f"{where} the events leave different numbers of them undecayed. Give each process a "
            "file of its own, or decay the particles in the file, as MadSpin does."
        )
    if copies > 1:
        raise InputError(
            f"{where} each event has {copies} of them, so all events in which only one decays "
            "that way would be lost. Decay the particles in the file, as MadSpin does."
        )


def _stated_fractions(file: Survey, code: int) -> list[float]:
    """Return the branching fractions of a particle's decay table in the header, if it has one."""
    table = re.search(rf"decay\s+{code}\s.*((?:\s*\n\s*[\d.].*)*)", file.section("slha"))
    return [float(row.split()[0]) for row in table[1].splitlines() if row.split()] if table else []


def _taus_in_every_event(file: Survey, resonances: dict[int, _Resonance]) -> int:
    """Return the number of taus of the hard process, or 0 unless it is always the same."""
    if any(len(resonance.tau_counts) != 1 for resonance in resonances.values()):
        return 0
    taus = {TAU: 1} | {code: min(resonance.tau_counts) for code, resonance in resonances.items()}
    count, *others = {
        sum(taus.get(code, 0) for code in shape.outgoing) for shape in file.topologies
    }
    return 0 if others else count


def _mass(file: Survey, code: int) -> float:
    """Return the pole of a new particle. Those that the file decays may lie far from it."""
    block = re.search(r"block\s+mass\b(.*?)(?:block|decay|\Z)", file.section("slha"), re.DOTALL)
    stated = block and re.search(rf"^\s*{code}\s+-?([\d.e+-]+)", block[1], re.MULTILINE)
    if stated and any(code in shape.decayed for shape in file.topologies):
        return float(stated[1])
    return statistics.median(file.masses[code])


def _check_signal(sample: Sample, file: Survey, forced: Sequence[int]) -> None:
    """Raise unless the file holds the resonance that the sample's labels promise."""
    if sample.log_flat_mass:
        masses = [mass for code in file.masses for mass in file.masses[code]] or file.lepton_masses
        deciles = statistics.quantiles(masses, n=10) if len(masses) > 1 else [1, 1]
        if deciles[-1] < 2 * deciles[0]:
            raise InputError(
                f"{file.path}: {sample.name} is a continuum of masses to train on, and the file "
                "holds none. Name the sample that the file stands for with --samples."
            )
    if not (label := float(sample.metadata.get("mass", 0))):
        return
    if HADRONIC_TAUS in sample.decays and not forced:
        for shape in file.topologies:
            if TAU not in (*shape.outgoing, *shape.decayed):
                raise InputError(
                    f"{file.path}: {sample.name} is a resonance that decays to taus, but some "
                    "events have neither a tau nor its undecayed boson. Generate that decay alone."
                )
    poles = [_mass(file, code) for code in forced or file.masses if is_new(code)]
    poles = poles or [statistics.median(file.lepton_masses or [0])]
    if all(abs(pole / label - 1) > _SAME_MASS for pole in poles):
        raise InputError(
            f"{file.path}: its resonance has a mass of {max(poles):.0f} GeV, but {sample.name} is "
            f"labelled {label:g} GeV. Give --samples {sample.metadata['process']}_{max(poles):.0f}."
        )
