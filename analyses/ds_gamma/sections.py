"""The words of the report, from the content of results.json."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from ...processors.cuts import Range
from ...workflow.limit_results import METHODS
from ...workflow.page import Picture, Section
from ...workflow.report import dataset_table, variation_table
from ...workflow.wording import scientific, with_error
from . import paper, tables
from .settings import Settings
from .tables import Results
from .taggers import BEST, REFERENCE

Pictures = Mapping[str, Path]
_HEADLINE = ("auc", "rejection_at_47")


def summary(settings: Settings, results: Results) -> list[str]:
    """Return the headline statements."""
    found, quantity = results["limit"], settings.signal.quantity
    if found["counting"] is None:
        return [f"No limit: {found['unavailable']}", *_about_taggers(settings, results)]
    low, median, high = map(_limit, found["counting_bands"][1:4])
    background, error = found["chosen"]["background"]
    lines = [
        *_about_data(found, quantity),
        f"Expected limit at 95% CL ({METHODS[found['method']]}) from counting with the combined "
        f"network, for {settings.limit.luminosity / 1000:g} fb⁻¹: {quantity} < {median}, ±1σ from "
        f"{low} to {high}. It includes the simulation's statistical error of "
        f"{error / background:.1%} on the background.",
        f"Only if the background were known to {settings.limit.background_uncertainty:.1%}"
        f"{', as the paper assumes' * settings.signal.is_papers}, would counting give "
        f"{scientific(found['counting_known_background'])}"
        f"{_paper(settings, f'{scientific(paper.LIMIT)} for 1 fb⁻¹')}.",
    ]
    if any(check["agrees"] is False for check in found["checks"]):
        lines.append("A weighted background disagrees with its direct count: see the checks.")
    return [*lines, *_about_taggers(settings, results)]


def limit(settings: Settings, results: Results, pictures: Pictures) -> Section:
    """Return the section on yields and limits."""
    found = results["limit"]
    paragraphs = [
        "A counting experiment on the jets that the combined network tags, using "
        f"{METHODS[found['method']]}, with uncertainties of "
        f"{settings.limit.signal_uncertainty:.1%} on the signal and "
        f"{settings.limit.background_uncertainty:.1%} on the background, and the simulation's "
        "statistical errors on both. A background dataset without a selected event is as uncertain "
        "as if it had one. Expected limits from −2σ to +2σ: "
        f"{', '.join(map(_limit, found['counting_bands']))}. The score cut is chosen on "
        "validation events; all yields come from other events.",
        "Dijet events are weighted by the measured chances that one jet fakes the photon and that "
        "the other is tagged, and photon + jet events by the latter. The fake rate rests on "
        f"{found['chosen']['effective_fakes']:.0f} effective photons, and the tag rates on "
        f"{found['chosen']['effective_tags']:.0f} effective tagged jets.",
    ]
    if settings.signal.is_papers:
        paragraphs.append(
            f"The paper, “{paper.TITLE}”, lists no qg → qg among its backgrounds. With Delphes' "
            "stock ATLAS jet energy scale the signal peaks about 5 GeV above the W mass, and the "
            "window loses a part of it; so our efficiencies stand both with and without the window."
        )
    figures = [
        Picture("Tagged events. The dotted lines bound the window.", pictures["mass"]),
        Picture("CLs against the branching fraction; the limit is at 0.05.", pictures["cls"]),
    ]
    found_tables = [tables.limits(results, settings.signal), tables.checks(results)]
    if (changes := found["chosen"]["variations"])["signal"]:
        columns = {
            "Signal": changes["signal"],
            "Background": changes["background_size"],
            "Background over its sidebands": changes["background"],
        }
        caption = "Systematic variations in the window. The first and last columns enter the limit"
        found_tables.append(variation_table(columns, caption))
    return Section("Counting limit", paragraphs, found_tables, figures)


def taggers(settings: Settings, results: Results, pictures: Pictures) -> Section:
    """Return the section on the taggers' performance."""
    jets, training, signal = results["test_jets"], settings.training, settings.signal
    paragraphs = [
        f"Measured on {jets['signal']:,} {signal.symbol}, {jets['quark']:,} quark and "
        f"{jets['gluon']:,} gluon jets of test events. The mixed test sample weights quarks and "
        "gluons equally. Errors are statistical, and leave out the spread between trainings.",
        "The layers of DNN, CNN and combined network are the paper's, but the training is not. "
        * signal.is_papers
        + "Jets of other mesons from radiative decays have the weight "
        f"{settings.processes.singlet_weight:g} in the mixed training{_paper(settings, '1')}; a "
        "lower weight gains against quarks and loses against those mesons. Inputs are scaled, "
        f"{'images are mirrored at random, ' * training.mirror}and AdamW runs for "
        f"{training.epochs} epochs in batches of {training.batch_size}"
        f"{_paper(settings, 'Adam, 40, 1024')}.",
        f"The transformer trains for {settings.transformer.training.epochs} epochs on the jet's "
        "constituents and observables. "
        + (
            "It also gets the tracks' smeared impact parameters. To show what these are worth, a "
            "second one goes without them and trains like the combined network, and a second "
            "XGBoost gets their summaries."
            if settings.inputs.impact_parameters
            else "It gets no impact parameters."
        ),
    ]
    figures = [
        Picture("ROC curves, as far as 25 effective background jets pass.", pictures["roc"]),
        Picture("Permutation importance of the inputs.", pictures["importance"]),
        Picture("Scores of the test jets.", pictures["scores"], wide=True),
        Picture("Learning curves. The best epoch is kept.", pictures["learning"], wide=True),
    ]
    if "by_pt" in pictures:
        caption = "The taggers in bins of jet pT, where the pT spectrum helps little. △: a bound."
        figures.append(Picture(caption, pictures["by_pt"], wide=True))
    overall = [tables.aucs(results, signal), tables.working_points(results, signal)]
    return Section("Taggers", paragraphs, [*overall, *tables.by_pt(results)], figures)


def inputs(settings: Settings, pictures: Pictures) -> Section:
    """Return the section on what the taggers see, with the config's further histograms."""
    shown = {
        "inputs": ("The observables", len(settings.inputs.observables)),
        "histograms": ("The config's histograms", len(settings.histograms)),
    }
    figures = [
        Picture(f"{title}; the outer bins hold what lies beyond.", pictures[name], wide=count > 2)
        for name, (title, count) in shown.items()
        if count
    ]
    images = Picture("Mean jet images.", pictures["images"], wide=True)
    return Section("Inputs", pictures=[*figures, images])


def selection(settings: Settings, results: Results) -> Section:
    """Return the section with the cutflow and the datasets."""
    jets = settings.jets
    cuts = [f"pT > {jets.min_pt:g} GeV", f"|η| < {jets.max_eta:g}", *map(_range, jets.ranges)]
    paragraph = (
        f"Jets ({jets.algorithm}, R = {jets.radius:g}) have {' and '.join(cuts)}; the "
        f"photon has pT > {settings.photon.min_pt:g} GeV. The pair at the largest |Δφ| must lie "
        f"within {settings.limit.half_window:g} GeV of {settings.limit.mass:g} GeV. Simulated "
        "counts come from test events, scaled up by the split."
    )
    return Section("Selection", [paragraph], [tables.cutflow(results), dataset_table(results)])


def _about_taggers(settings: Settings, results: Results) -> Iterator[str]:
    def describe(tagger: str) -> str:
        auc, rejection = (tables.figure_text(results, tagger, key) for key in _HEADLINE)
        return f"AUC {auc}, rejection {rejection} at 47% efficiency"

    published = ", ".join(str(paper.TAGGERS[REFERENCE][key]) for key in _HEADLINE)
    given = "with" if settings.inputs.impact_parameters else "without"
    yield f"Transformer, {given} impact parameters: {describe(BEST)}."
    yield (
        f"Combined network: {describe(REFERENCE)}{_paper(settings, published)}; "
        f"XGBoost: AUC {tables.figure_text(results, 'bdt', 'auc')}."
    )


def _about_data(found: Results, quantity: str) -> Iterator[str]:
    if final := found["with_data"]:
        yield (
            f"Observed limit at 95% CL ({METHODS[final['method']]}): {quantity} < "
            f"{_limit(final['observed'])}, where {_limit(final['expected'][2])} was expected. Here "
            "the sidebands normalise the background."
        )
    elif reason := found["observed_unavailable"]:
        yield (
            f"No observed limit from counting. {reason} Check the backgrounds' shapes in the mass "
            "figure, and that the data are complete."
        )
    elif found["sidebands"]:
        yield "The data in the mass window are blinded; --unblind gives the observed limit."
    if sidebands := found["sidebands"]:
        yield (
            f"The sidebands hold {sidebands['observed']:,.0f} events, where the simulation "
            f"predicts {with_error(*sidebands['predicted'])}."
        )


def _paper(settings: Settings, published: str) -> str:
    return f" (paper: {published})" * settings.signal.is_papers


def _range(allowed: Range) -> str:
    low = "" if allowed.min is None else f"{allowed.min:g} ≤ "
    return low + allowed.variable + ("" if allowed.max is None else f" ≤ {allowed.max:g}")


def _limit(value: float | None) -> str:
    return "none" if value is None else scientific(value)
