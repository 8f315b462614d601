"""The words of the report, from the content of results.json."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from ...workflow.limit_results import METHODS
from ...workflow.page import Picture, Section
from ...workflow.report import dataset_table
from ...workflow.wording import scientific, with_error
from . import paper, tables
from .settings import Settings
from .tables import Results

Pictures = Mapping[str, Path]


def summary(settings: Settings, results: Results) -> list[str]:
    """Return the headline statements."""
    tagger = (
        f"Combined network: AUC {tables.figure_text(results, 'combined', 'auc')} "
        f"(paper: {paper.TAGGERS['combined']['auc']}); "
        f"XGBoost: {tables.figure_text(results, 'bdt', 'auc')}."
    )
    found = results["limit"]
    if found["counting"] is None:
        return [f"No limit: {found['unavailable']}", tagger]
    low, median, high = map(_limit, found["counting_bands"][1:4])
    background_error, limit_error = (
        found["chosen"][key][1] / found["chosen"][key][0] for key in ("background", "expected")
    )
    lines = [
        *_about_data(found),
        f"Expected limit at 95% CL ({METHODS[found['method']]}) for "
        f"{settings.limit.luminosity / 1000:g} fb⁻¹: B(W → Ds γ) < {median}, ±1σ from {low} to "
        f"{high} (paper: {scientific(paper.LIMIT)} for 1 fb⁻¹).",
        f"That assumes a background known to {settings.limit.background_uncertainty:.1%}. The "
        f"simulation's statistical error on it is {background_error:.1%}, which moves the limit by "
        f"±{limit_error:.0%}.",
    ]
    if any(check["agrees"] is False for check in found["checks"]):
        lines.append("A weighted background disagrees with its direct count: see the checks.")
    return [*lines, tagger]


def limit(settings: Settings, results: Results, pictures: Pictures) -> Section:
    """Return the section on yields and limits."""
    found = results["limit"]
    paragraphs = [
        f"A counting experiment using {METHODS[found['method']]}, with uncertainties of "
        f"{settings.limit.signal_uncertainty:.1%} on the signal and "
        f"{settings.limit.background_uncertainty:.1%} on the background. Expected limits from −2σ "
        f"to +2σ: {', '.join(map(_limit, found['counting_bands']))}. The score cut is chosen on "
        "validation events; all yields come from other events.",
        "Dijet events are weighted by the measured chances that one jet fakes the photon and that "
        "the other is tagged, and photon + jet events by the latter. The fake rate rests on "
        f"{found['chosen']['effective_fakes']:.0f} effective photons, and the tag rates on "
        f"{found['chosen']['effective_tags']:.0f} effective tagged jets.",
        f"The paper, “{paper.TITLE}”, lists no qg → qg among its backgrounds. With Delphes' stock "
        "ATLAS jet energy scale the signal peaks about 5 GeV above the W mass, and the window "
        "loses a part of it; so our efficiencies stand both with and without the window.",
    ]
    figures = [
        Picture("Tagged events. The dotted lines bound the window.", pictures["mass"]),
        Picture("CLs against the branching fraction; the limit is at 0.05.", pictures["cls"]),
    ]
    return Section("Limit", paragraphs, [tables.limits(results), tables.checks(results)], figures)


def taggers(settings: Settings, results: Results, pictures: Pictures) -> Section:
    """Return the section on the taggers' performance."""
    jets, training = results["test_jets"], settings.training
    paragraphs = [
        f"Measured on {jets['signal']:,} Ds, {jets['quark']:,} quark and {jets['gluon']:,} gluon "
        "jets of test events. The mixed test sample weights quarks and gluons equally. Errors are "
        "statistical, and leave out the spread between trainings.",
        "The layers are the paper's, but the training is not. Jets from Z → Υ, J/ψ or φ + γ have "
        f"the weight {settings.processes.singlet_weight:g} in the mixed training (paper: 1); a "
        "lower weight gains against quarks and loses against those mesons. Inputs are scaled, "
        f"{'images are mirrored at random, ' * training.mirror}and AdamW runs for "
        f"{training.epochs} epochs in batches of {training.batch_size} (paper: Adam, 40, 1024).",
    ]
    figures = [
        Picture("ROC curves, as far as 25 effective background jets pass.", pictures["roc"]),
        Picture("Permutation importance of the inputs.", pictures["importance"]),
        Picture("Scores of the test jets.", pictures["scores"], wide=True),
        Picture("Learning curves. The best epoch is kept.", pictures["learning"], wide=True),
    ]
    return Section(
        "Taggers", paragraphs, [tables.aucs(results), tables.working_points(results)], figures
    )


def inputs(pictures: Pictures) -> Section:
    """Return the section on what the taggers see."""
    figures = [
        Picture("The 25 observables; last bins hold the overflow.", pictures["inputs"], wide=True),
        Picture("Mean jet images.", pictures["images"], wide=True),
    ]
    return Section("Inputs", pictures=figures)


def selection(settings: Settings, results: Results) -> Section:
    """Return the section with the cutflow and the datasets."""
    paragraph = (
        f"Jets have pT > {settings.jets.min_pt:g} GeV and |η| < {settings.jets.max_eta:g}; the "
        f"photon has pT > {settings.photon.min_pt:g} GeV. The pair at the largest |Δφ| must lie "
        f"within {settings.limit.half_window:g} GeV of {settings.limit.mass:g} GeV. Simulated "
        "counts come from test events, scaled up by the split."
    )
    return Section("Selection", [paragraph], [tables.cutflow(results), dataset_table(results)])


def _about_data(found: Results) -> Iterator[str]:
    if final := found["with_data"]:
        yield (
            f"Observed limit at 95% CL ({METHODS[final['method']]}): B(W → Ds γ) < "
            f"{_limit(final['observed'])}, where {_limit(final['expected'][2])} was expected. Here "
            "the sidebands normalise the background, and the simulation's error is in the fit."
        )
    elif found["sidebands"]:
        yield "The data in the mass window are blinded; --unblind gives the observed limit."
    if sidebands := found["sidebands"]:
        yield (
            f"The sidebands hold {sidebands['observed']:,.0f} events, where the simulation "
            f"predicts {with_error(*sidebands['predicted'])}."
        )


def _limit(value: float | None) -> str:
    return "none" if value is None else scientific(value)
