"""How Pythia must shower an LHE file, which depends on the generator that made it."""

import re
from collections import defaultdict
from collections.abc import Iterator

from ..processors.errors import InputError
from .lhe_survey import Survey
from .recipes import MATCHING

_GLUON, _PHOTON, _BOTTOM = 21, 22, 5
_QCUT_PER_XQCUT = 1.5
"""MadGraph's own choice."""
_OTHER_SCHEMES = {
    -1: "a jet veto at NNLL",
    2: "CKKW merging",
    3: "FxFx merging",
    4: "UNLOPS merging",
}
"""By MadGraph's ``ickkw``."""
_OTHER_GENERATORS = {
    "MC@NLO matching": r"<montecarlomasses>|=\s*parton_shower\b",
    "MiNNLO matching": r"^\s*minnlo\s+1\b",
    "POWHEG's radiation from each resonance (allrad)": r"^\s*allrad\s+1\b",
    "GENEVA's matching": r"<generator[^/]*geneva|<geneva",
    "ALPGEN's matching": r"\balpgen\b",
}
"""Each scheme's sign in a header."""
# Otherwise Pythia takes the matching from the run card, with no highest multiplicity.
_ALWAYS = ("JetMatching:setMad = off", "SLHA:allowUserOverride = on")


def shower_settings(file: Survey, matching_scale: float | None) -> tuple[str, ...]:
    """Return Pythia's settings for a file, or raise if it needs a shower that Delphes lacks."""
    for scheme in _unsupported_schemes(file):
        raise InputError(
            f"{file.path}: it needs {scheme}, and rarefind showers only plain, MLM and POWHEG "
            "files. Shower it with its generator's own interface, pass the events through "
            "Delphes, and list those files in --datasets."
        )
    if _number(file, "ickkw") == 1:
        return (*_ALWAYS, *_mlm(file, matching_scale))
    if file.is_powheg:
        return (*_ALWAYS, *_powheg(file))
    _refuse_unmatched_multiplicities(file)
    return _ALWAYS


def _unsupported_schemes(file: Survey) -> Iterator[str]:
    if scheme := _OTHER_SCHEMES.get(int(_number(file, "ickkw"))):
        yield scheme
    if _number(file, "ktdurham") > 0 or _number(file, "ptlund") > 0:
        yield "CKKW-L merging"
    for scheme, sign in _OTHER_GENERATORS.items():
        if re.search(sign, file.header, re.IGNORECASE | re.MULTILINE):
            yield scheme


def _number(file: Survey, name: str, default: float = 0) -> float:
    text = file.run_card.get(name, str(default))
    try:
        return float(text.replace("d", "e"))
    except ValueError:
        raise InputError(f"{file.path}: {name} in its run card is {text}, not a number.") from None


def _mlm(file: Survey, matching_scale: float | None) -> tuple[str, ...]:
    """Return the settings of MadGraph's own interface to Pythia."""
    xqcut, flavours = _number(file, "xqcut"), int(_number(file, "maxjetflavor", 4))
    scale = matching_scale or _QCUT_PER_XQCUT * xqcut
    if scale <= 0 or scale < xqcut:
        raise InputError(
            f"{file.path}: MLM matching needs a scale above 0 and the file's xqcut of {xqcut:g} "
            "GeV. Set matching_scale under [simulation] in the config."
        )
    jets = {len(_partons(shape.produced, flavours)) for shape in file.topologies}
    if len(jets) > 1 and max(jets) - 1 not in jets:
        raise InputError(
            f"{file.path}: its events have {', '.join(map(str, sorted(jets)))} jets, so the "
            "highest multiplicity is not clear. Decay any bosons with MadSpin, which records them."
        )
    return (
        MATCHING,
        "JetMatching:scheme = 1",
        f"JetMatching:qCut = {scale}",
        f"JetMatching:nQmatch = {flavours}",
        f"JetMatching:nJetMax = {max(jets)}",
        "JetMatching:coneRadius = 1.0",
        "JetMatching:etaJetMax = 1000",
        # These scales mark the jets that are not to be matched, as in vector-boson fusion.
        "Beams:setProductionScalesFromLHEF = on",
    )


def _powheg(file: Survey) -> Iterator[str]:
    """Start the showers at the scale of POWHEG's emission, whatever the tune."""
    for shower in ("SpaceShower", "TimeShower"):
        yield f"{shower}:pTmaxMatch = 1"
        yield f"{shower}:pTmaxFudge = 1"
    # That scale is no bound on further collisions, unless they could make the hard process too.
    if any(set(shape.produced) - {*_partons(shape.produced), _PHOTON} for shape in file.topologies):
        yield "MultipartonInteractions:pTmaxMatch = 2"


def _refuse_unmatched_multiplicities(file: Survey) -> None:
    jet_counts = defaultdict[tuple[int, ...], set[int]](set)
    for shape in file.topologies:
        partons = _partons(shape.produced)
        jet_counts[tuple(code for code in shape.produced if code not in partons)].add(len(partons))
    for counts in jet_counts.values():
        for count in counts & {higher - 1 for higher in counts}:
            raise InputError(
                f"{file.path}: it has one process with both {count} and {count + 1} partons, but "
                "its header names no matching, so the shower would count jets twice. Generate it "
                "with MLM matching (ickkw = 1), or keep the header that its generator wrote."
            )


def _partons(codes: tuple[int, ...], flavours: int = _BOTTOM) -> list[int]:
    return [code for code in codes if code <= flavours or code == _GLUON]
