"""The words of the report, from the content of results.json."""

from collections.abc import Mapping
from pathlib import Path

from ...workflow.page import Picture, Section
from ...workflow.report import dataset_table
from ...workflow.wording import scientific, with_error
from . import labels, paper, tables
from .settings import Settings
from .tables import Results, limit_text

Pictures = Mapping[str, Path]
_PARAMETERISED = (
    "These results come from rarefind's parameterised detector, not from BESIII's own simulation."
)


def summary(results: Results) -> list[str]:
    """Return the headline statements."""
    result, validation = results["result"], results["validation"]
    if results["limit"] is None:
        lines = [f"No limit: {result['unavailable']}"]
    else:
        lines = [
            f"{result['data']} of {results['tags']['luminosity'] / 1000:.3g} fb⁻¹: "
            "B(D⁺ → γ e⁺ ν) < "
            f"{scientific(result['limit'])} at {result['level']:.0%} credibility; expected "
            f"{scientific(result['expected'])} (the paper observes "
            f"{scientific(paper.LIMIT, digits=2)}).",
            "Both include the simulation's statistical error, which widens the signal's "
            f"{result['widening']:.1f}-fold.",
        ]
        if result["unseen"]:
            lines[-1] += (
                f" That covers the {len(result['unseen'])} of the background datasets that have no "
                "selected event."
            )
        if result["goodness_of_fit"] is not None:
            lines.append(f"The fit's p-value is {result['goodness_of_fit']:.2g}.")
    if sidebands := result["sidebands"]:
        lines.append(
            f"The collision data{'' if result['data'] == 'Data' else ' are blinded. They'} have "
            f"{sidebands['observed']:,.0f} events beyond |Umiss| = {sidebands['beyond']} GeV, "
            f"where the simulation has {with_error(*sidebands['expected'])}."
        )
    limits = {
        name: limit_text(each["expected_limit"]) for name, each in results["classifiers"].items()
    }
    return [
        *lines,
        *([_PARAMETERISED] if results["parameterised_detector"] else []),
        "With an endless simulation and no systematic uncertainty, the selections would expect: "
        f"transformer {limits['part']}, XGBoost {limits['bdt']}, cuts {limits['cuts']}.",
        f"B(D⁺ → π⁰ e⁺ ν) = {scientific(validation['measured'], validation['error'])} in the "
        f"{validation['data'].lower()}, against {scientific(validation['generated'])}.",
    ]


def limit(results: Results, pictures: Pictures) -> list[Section]:
    """Return the sections on the limit and on its uncertainties, if there is one."""
    if results["limit"] is None:
        return []
    result = results["result"]
    text = f"Three free yields are fitted to the Umiss of {result['events']:,.0f} events. "
    if result["signal"]:
        text += (
            f"The signal is {with_error(*result['signal'])} events, or by Eq. 2 B = "
            f"{scientific(*result['branching'])} with the simulation's statistical error."
        )
    paragraphs = [text, *result["cls"].get("notes", ())]
    if why := result["cls"].get("unavailable"):
        paragraphs.append(f"There is no limit by CLs. {why}")
    if result["data"] != "Data":
        paragraphs.append(
            "The pseudo-data hold no signal, and share no event with the training, the choice of "
            "cuts or the templates. They exclude no prediction. Where one simulated event stands "
            "for several it keeps that weight, which widens the errors."
        )
    captions = {
        "likelihood": "The likelihood before and after the systematic uncertainties.",
        "cls": "The cross-check by CLs.",
        "predictions": "The predictions against the limits.",
        "fits": "The fits of Umiss, and of U′miss in the validation channel.",
    }
    own = [tables.limits(result), tables.predictions(result)]
    uncertainties = (
        "The likelihood of each set of shapes is widened by the statistical error of its "
        "templates. The one with the weakest limit is smeared by the total below."
    )
    if result["perturbed"]:
        uncertainties += (
            " Pseudo-data without signal, whose π⁰ e ν comes from the perturbed detector, give a "
            f"signal of {with_error(*result['perturbed'])} events."
        )
    sizes = [tables.multiplicative(result), tables.additive(result)]
    sizes += [tables.unseen(result)] if result["unseen"] else []
    return [
        Section("Limit", paragraphs, own, _pictures(pictures, captions)),
        Section("Systematic uncertainties", [uncertainties], sizes),
    ]


def tags(results: Results, pictures: Pictures) -> Section:
    """Return the section on the single and double tags."""
    source = "the collision data" if results["tags"]["has_data"] else "the scaled simulation"
    text = (
        f"The single-tag yields are those of {source}. Of the signal decays against a single tag, "
        f"{results['before']['per_tag']:.1%} are found before the classifier and "
        f"{results['after']['per_tag']:.1%} after it. One simulated background event stands for "
        f"up to {results['before']['heaviest']:.3g} before it and "
        f"{results['after']['heaviest']:.3g} after."
    )
    captions = {
        "tags": "The M_BC fits; the red lines mark the signal region.",
        "before": "Umiss and U′miss before the classifier.",
        "after": "Umiss after the classifier, and U′miss with the π⁰ veto reversed.",
    }
    own = [tables.tags(results), tables.backgrounds(results)]
    return Section("Tags", [text], own, _pictures(pictures, captions))


def classifiers(settings: Settings, results: Results, pictures: Pictures) -> Section:
    """Return the section that compares the selections."""
    train, validation, test = results["examples"]
    auc = {
        name: with_error(each["auc"], each["auc_error"]) for name, each in results["auc"].items()
    }
    seen = "all tracks and isolated showers"
    seen += ", with the tag's merged into one" if settings.inputs.merge_tag else ""
    paragraphs = [
        f"{settings.network.members} transformers of width {settings.network.sizes.width} see "
        f"{seen}. {train:,} double tags train them, {validation:,} choose the cuts, and {test:,} "
        f"give these figures. The result uses: {labels.selection(results['default'])}.",
        f"The AUC of the signal's score is {auc['part']} for the transformer and {auc['bdt']} for "
        f"XGBoost. Trees that see only the tag reach {auc['tag_only']}, where 0.5 is chance.",
        "A cut must leave 25 effective validation events of each background. A rejection that "
        "rests on fewer test events is a 95% lower bound. The expected limits here leave out the "
        "simulation's statistical error and all systematic uncertainties.",
    ]
    captions = {
        "rejection": "Rejection, as far as 25 effective background events pass.",
        "learning": "The first ensemble's losses.",
        "sculpting": "The backgrounds' shapes under each way of decorrelating.",
    }
    own = [tables.selections(results), tables.sculpting(results), tables.cuts(results)]
    return Section("Classifiers", paragraphs, own, _pictures(pictures, captions))


def checks(results: Results, pictures: Pictures) -> Section:
    """Return the section on the validation channel and the pseudo-experiments."""
    found = results["validation"]
    text = (
        f"With the π⁰ veto reversed the sample is {found['purity']:.1%} π⁰ e ν. The fit finds "
        f"{with_error(*found['events'])} events, or B = "
        f"{scientific(found['measured'], found['error'])}."
    )
    if shifted := found.get("shifted"):
        text += (
            f" Pseudo-data from a perturbed detector give "
            f"{scientific(shifted['measured'], shifted['error'])}, which sets the domain shift."
        )
    experiments = (
        "Each pseudo-experiment divides the test events anew into simulation and pseudo-data. "
        "Its error includes the statistics of both. This tests the fit, not the simulation."
    )
    shown = _pictures(pictures, {"closure": "The pulls, with a unit Gaussian."})
    return Section("Validation", [text, experiments], [tables.closure(results)], shown)


def datasets(results: Results) -> Section:
    """Return the section on the inputs."""
    models = [
        f"Form factors of {name}: {label}." for name, label in results["form_factors"].items()
    ]
    return Section("Datasets", models, [dataset_table(results)])


def _pictures(pictures: Pictures, captions: Mapping[str, str]) -> list[Picture]:
    wide = ("fits", "tags", "before", "after", "sculpting", "closure")
    shown = {name: caption for name, caption in captions.items() if name in pictures}
    return [Picture(caption, pictures[name], name in wide) for name, caption in shown.items()]
