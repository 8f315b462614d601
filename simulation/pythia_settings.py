"""Checks a user's Pythia settings, since Pythia passes over many mistakes in silence."""

import math
import re
from collections.abc import Sequence
from typing import Any

from ..processors.errors import InputError, suggest

_LINE = re.compile(r"([A-Za-z0-9:]+?) *(?:= *| +)([A-Za-z0-9_.+-][A-Za-z0-9_ .+-]*)")
_PRINTING = ("init:", "next:", "print:", "stat:")
_SET_ELSEWHERE = {
    "beams:ecm": "Set energy under [simulation].",
    "beams:lhef": "Give the file as the sample's lhe.",
    "beams:": "The beams are protons, with the energy of [simulation].",
    "main:numberofevents": "Give the sample's events.",
    "main:": "rarefind runs the event loop.",
    "random:": "Each batch has its own seed, which follows from seed under [simulation].",
    "tune:pp": "Set tune under [simulation].",
    "jetmatching:": "The LHE file's header decides; matching_scale under [simulation] sets qCut.",
}
_TRUTH_VALUES = ("on", "off", "true", "false", "yes", "no", "1", "0")
_SWITCHES = ("onmode", "onif", "offif", "onposif", "onnegif", "maydecay")
_CHANNELS = ("onechannel", "addchannel", "bratio", "products", "memode", "rescalebr")
_PARTON_CUTS = ("phasespace:pthat", "phasespace:bias2selection")
_QUIET = ("Print:quiet = on", "PartonLevel:all = off")
_TRIAL_EVENTS = 20


class SettingError(InputError):
    """Pythia would not do what the ``line`` says."""

    def __init__(self, message: str, line: str) -> None:
        super().__init__(message, line)
        self.message, self.line = message, line

    def __str__(self) -> str:
        return f"{self.line!r}: {self.message}"


def plain_setting(line: str) -> str | None:
    """Return a line of a Pythia card as ``name = value``, or ``None`` if it changes no event.

    >>> plain_setting("HardQCD:all=on  ! dijets"), plain_setting("Next:numberCount = 0")
    ('HardQCD:all = on', None)
    """
    text = " ".join(re.split(r"[!#]", line)[0].split())
    if not text or text.lower().startswith(_PRINTING):
        return None
    for start, mend in _SET_ELSEWHERE.items():
        if text.lower().startswith(start):
            raise SettingError(f"Remove this setting. {mend}", line)
    if not (parts := _LINE.fullmatch(text)):
        raise SettingError(
            "Expected one setting, as in 'HardQCD:all = on', without commas, braces or a path.",
            line,
        )
    return f"{parts[1]} = {parts[2]}"


def particle_of(setting: str) -> int:
    """Return the PDG code that a setting is about, or 0."""
    name = setting.partition(":")[0]
    return int(name) if name.isdigit() else 0


def switches_decays(setting: str) -> bool:
    """Return whether a setting closes or opens some of a particle's decay channels."""
    return bool(particle_of(setting)) and _property(setting).startswith(_SWITCHES)


def rewrites_decays(setting: str) -> bool:
    """Return whether a setting gives a particle other channels or branching fractions."""
    return bool(particle_of(setting)) and _property(setting).startswith(_CHANNELS)


def check_shower(settings: Sequence[str]) -> None:
    """Raise for a setting that Pythia would not take as it is, or not for an LHE file."""
    known = _pythia(settings).settings
    for setting in settings:
        known.resetAll()
        is_process = not particle_of(setting) and known.readString(setting) and known.hasHardProc()
        if is_process or setting.lower().startswith("phasespace:"):
            raise SettingError("The LHE file has the hard process. Remove this setting.", setting)


def check_process(settings: Sequence[str], energy: float) -> list[str]:
    """Generate a few hard processes at this energy in GeV, and raise for an ignored setting.

    Return the forced decays whose branching fraction Pythia's cross-section does not hold.
    """
    pythia = _pythia([f"Beams:eCM = {energy}", *settings])
    particles = pythia.particleData
    for setting in settings:
        code = particle_of(setting)
        if _property(setting) == "m0" and particles.m0(code) < particles.mMin(code):
            raise SettingError(
                f"This is below the least mass of {particles.mMin(code):g} GeV that Pythia allows "
                f"the particle. Set {code}:mMin too.",
                setting,
            )
    if not pythia.init():
        raise InputError(
            "Pythia finds no process with a cross-section. Switch one on, as in 'HardQCD:all = "
            "on', and check that its cuts, masses and open decay channels leave something."
        )
    final_states = {pythia.infoPython().nFinal() for _ in range(_TRIAL_EVENTS) if pythia.next()}
    for setting in settings:
        if setting.lower().startswith(_PARTON_CUTS) and final_states == {1}:
            raise SettingError(
                "Pythia ignores this in a process that makes one particle. Take a process with a "
                "parton beside it, or cut on PhaseSpace:mHatMin.",
                setting,
            )
        _check_mass_and_width(particles, setting)
    return [
        setting
        for setting in settings
        if rewrites_decays(setting)
        or (switches_decays(setting) and _forces_late_decay(particles, setting))
    ]


def _forces_late_decay(particles: Any, setting: str) -> bool:
    """Taus and hadrons decay after the hard process, whose cross-section knows nothing of it."""
    return not particles.isResonance(particle_of(setting)) and _property(setting) != "maydecay"


def _check_mass_and_width(particles: Any, setting: str) -> None:
    code, getters = particle_of(setting), {"m0": particles.m0, "mwidth": particles.mWidth}
    getter = getters.get(_property(setting)) if code else None
    if getter and not math.isclose(
        getter(code), float(_value(setting)), rel_tol=0.01, abs_tol=1e-6
    ):
        mend = f" Add '{code}:doForceWidth = on'." if _property(setting) == "mwidth" else ""
        raise SettingError(f"Pythia takes {getter(code):g} GeV instead.{mend}", setting)


def _pythia(settings: Sequence[str]) -> Any:
    import pythia8mc  # noqa: PLC0415 - A run whose samples exist does not need it.

    pythia = pythia8mc.Pythia("", False)  # noqa: FBT003
    for setting in (*_QUIET, *settings):
        if particle_of(setting):
            _check_particle_value(setting)
        else:
            _check_value(pythia.settings, setting)
        if not pythia.readString(setting, False):  # noqa: FBT003
            raise SettingError("Pythia knows no such particle, property or choice.", setting)
    for setting in _QUIET:
        pythia.readString(setting)
    return pythia


def _check_value(known: Any, setting: str) -> None:
    name, value = _name(setting), _value(setting)
    if known.isFlag(name):
        if value.lower() not in _TRUTH_VALUES:
            raise SettingError("Expected on or off.", setting)
    elif known.isMode(name) or known.isParm(name):
        entry = (known.getModeMap if known.isMode(name) else known.getParmMap)(name)[name.lower()]
        if not _is_number(value, int if known.isMode(name) else float):
            raise SettingError(f"Expected a {'whole ' * known.isMode(name)}number.", setting)
        if entry.hasMin and float(value) < entry.valMin:
            raise SettingError(f"Pythia takes nothing below {entry.valMin:g}.", setting)
        if entry.hasMax and float(value) > entry.valMax:
            raise SettingError(f"Pythia takes nothing above {entry.valMax:g}.", setting)
    elif not any(test(name) for test in (known.isWord, known.isFVec, known.isMVec, known.isPVec)):
        maps = (known.getFlagMap, known.getModeMap, known.getParmMap, known.getWordMap)
        names = [entry.name for entries in maps for entry in entries("").values()]
        raise SettingError(f"Pythia has no such setting. {suggest(name, names)}", setting)


def _check_particle_value(setting: str) -> None:
    """Pythia reads what is no number as 0."""
    name, words = _property(setting), _value(setting).lower().split()
    if name in {"all", "new", "name", "antiname", "names"}:
        return
    is_switch = name.startswith(("onmode", "may", "is", "do", "taucalc", "var"))
    if not all(_is_number(word, float) or (is_switch and word in _TRUTH_VALUES) for word in words):
        raise SettingError("Expected on or off." if is_switch else "Expected numbers.", setting)


def _is_number(text: str, kind: type[float]) -> bool:
    try:
        return math.isfinite(kind(text))
    except ValueError:
        return False


def _name(setting: str) -> str:
    return setting.partition(" = ")[0]


def _value(setting: str) -> str:
    return setting.partition(" = ")[2]


def _property(setting: str) -> str:
    return _name(setting).rpartition(":")[2].lower()
