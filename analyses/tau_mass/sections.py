"""The words of the report, from the content of results.json."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from ...stats.goodness import LEAST_P_VALUE
from ...stats.roc import MIN_EFFECTIVE_EVENTS
from ...workflow.limit_results import METHODS
from ...workflow.page import Picture, Section
from ...workflow.report import dataset_table, variation_table
from ...workflow.wording import with_error
from . import tables
from .estimators import FEATURED, MEDIAN
from .labels import ESTIMATORS, FITS, PROCESSES, tev
from .region import describe
from .settings import Settings
from .spectra import PEAK
from .tables import Results

Pictures = Mapping[str, Path]


def summary(settings: Settings, results: Results) -> list[str]:
    """Return the headline statements."""
    own = results["estimators"][FEATURED]

    def span(key: str) -> str:
        values = [each[key] for each in own.values()]
        return f"{min(values):.2f} to {max(values):.2f}"

    lines = [
        *_about_limits(settings, results),
        f"Symmetric regressor, one model for all masses: response {span('response')}, 68% width "
        f"{span('width68')}. Its 68% intervals cover "
        f"{with_error(*results['coverage']['continuum'], percent=True)} of the continuum.",
    ]
    if settings.tuning:
        lines.insert(0, "These figures come from the validation events: use them only for tuning.")
    return lines


def _about_limits(settings: Settings, results: Results) -> Iterator[str]:
    own, reach = results["estimators"][FEATURED], results["reach"][FEATURED]
    if reason := results["unavailable"].get(FEATURED):
        yield f"No limit: {reason}"
        return
    if reason := results["no_observed_limit"]:
        yield f"No observed limit. {reason}"
    elif settings.unblind:
        observed = ", ".join(f"{tables.observed_text(own[pole])} at {tev(pole)}" for pole in own)
        yield (
            f"Observed limits on σ × B at 95% CL, in fb: {observed}. Mass reach: "
            f"{tables.reach_text(reach['observed'])}. Simulation gives all backgrounds."
        )
    elif any(each["is_data"] for each in results["datasets"].values()):
        yield "The collision data are blinded; --unblind gives the observed limits."
    expected = ", ".join(f"{tables.limit_text(own[pole])} at {tev(pole)}" for pole in own)
    methods = " and ".join(
        sorted({METHODS[each["method"]] for each in own.values() if each["method"]})
    )
    yield (
        f"Expected limits on σ × B at 95% CL ({methods}) for {settings.limit.luminosity / 1000:g} "
        f"fb⁻¹ with the symmetric regressor, in fb: {expected}. Mass reach: "
        f"{tables.reach_text(reach['expected'])}."
    )
    yield from _gaps(results)
    best = [ESTIMATORS.get(each["classical"], "none") for each in results["gain"].values()]
    gains = map("{} ({})".format, tables.gain_texts(results, FEATURED), best)
    yield (
        f"Over those of the best classical variable these limits are {', '.join(gains)}. They fit "
        "the regressor's 16% "
        f"quantile; its median gives {', '.join(tables.gain_texts(results, MEDIAN))}."
    )
    compared = {FEATURED, *(each["classical"] for each in results["gain"].values())}
    if coarse := [ESTIMATORS[name] for name in results["coarse"] if name in compared]:
        yield (
            f"The background samples are too small for fine bins in: {', '.join(coarse)}. Those "
            "limits are weakened, and ratios with them reflect the bins as well."
        )
    rate = (
        ""
        if results["own_tags"]["fake_taus"]
        else (f", at a rate of {max(results['tags']['rates'][0]):.1%} or less,")
    )
    yield (
        f"Jets that fake taus{rate} make {results['fake_share']:.0%} of the background in the fit. "
        "The limits depend on their rate."
    )


def _gaps(results: Results) -> Iterator[str]:
    """Name the poles and bands that the figure of the limits lacks."""
    by_pole = results["estimators"][FEATURED]
    if lost := [tev(pole) for pole, figures in by_pole.items() if figures["limit"] is None]:
        yield f"No limit at {', '.join(lost)}: too few simulated signal events lie in the fit."
    if unbounded := [
        tev(pole) for pole, figures in by_pole.items() if None in (figures["limit_bands"] or ())
    ]:
        yield f"At {', '.join(unbounded)} an expected band has no upper end, and is not drawn."


def limit(settings: Settings, results: Results, pictures: Pictures) -> Section:
    """Return the section on the limits."""
    fit = settings.limit
    shares = ", ".join(
        f"{results['yields'][pole]['resonant_share']:.0%} at {tev(pole)}"
        for pole in tables.pole_names(results)
    )
    lowest = min(results["yields"][pole]["least_mass"] for pole in tables.pole_names(results))
    paragraphs = [
        f"All estimators share one signal region: {describe(settings.region, settings.legs)}. The "
        "symmetric model is fitted in the lower end of its 68% interval, so that an event counts "
        "as heavy only if the model is sure of it.",
        f"Each estimator is fitted above {fit.min_mass:g} GeV, in bins that are merged until each "
        f"rests on {MIN_EFFECTIVE_EVENTS} effective simulated background events; low bins that "
        "never do are left out. The uncertainties "
        f"are {fit.luminosity_uncertainty:.1%} on the luminosity, {settings.taus.energy_scale:.0%} "
        f"on the tau energy scale, {fit.fake_uncertainty:.0%} on the fake taus, and the "
        "simulation's statistics, which include the weight of one more event for a dataset that "
        "can reach a bin but has few events in it. The mass reach is where the limit crosses the "
        "signal samples' cross-section, interpolated in its logarithm.",
        f"σ × B refers to all generated masses, which start at {lowest:g} GeV, and "
        f"to all tau decays. The share above {PEAK:g} of the pole is {shares}.",
        *(
            ["† Too few simulated events make the bins coarse, and the limit weak."]
            if results["coarse"]
            else []
        ),
        *_about_goodness(results),
        *(f"{FITS[name]}: {reason}" for name, reason in results["unavailable"].items()),
    ]
    figures = [
        Picture("Expected limits.", pictures["limits"]),
        *([Picture("CLs at the first pole.", pictures["cls"])] if "cls" in pictures else []),
        Picture(
            "The signal region. The fit starts at the dotted line; outer bins hold the overflow.",
            pictures["spectra"],
            wide=True,
        ),
    ]
    if "spectra-control" in pictures:
        caption = "The selected events outside the signal region. Blinded data end at the line."
        figures.append(Picture(caption, pictures["spectra-control"], wide=True))
    found = [tables.limits(results)]
    if (changes := results["variations"])["background"]:
        columns = {
            "Background" if name == "background" else tev(name): own
            for name, own in changes.items()
        }
        found.append(
            variation_table(columns, f"Systematic variations in the fit of {FITS[FEATURED]}")
        )
    return Section("Limits", paragraphs, found, figures)


def _about_goodness(results: Results) -> Iterator[str]:
    if p_values := results["goodness_of_fit"]:
        listed = "; ".join(f"{FITS.get(name, name)}: {p:.2g}" for name, p in p_values.items())
        yield (
            f"The p-values of the goodness of fit, with a free signal, are {listed}. An observed "
            f"limit needs {LEAST_P_VALUE:g} or more in all."
        )


def estimators(settings: Settings, results: Results, pictures: Pictures) -> Section:
    """Return the section on response and resolution."""
    training, covered = results["training"], results["coverage"]["resonances"]
    paragraphs = [
        f"Each regressor is one model, trained for {settings.training.epochs} epochs on "
        f"{training['events']:,} events of the continuum between {training['range'][0]:,.0f} and "
        f"{training['range'][1]:,.0f} GeV, and judged on resonances that it has not seen. Much of "
        "a heavy resonance lies far below its pole, so all figures refer to each event's own "
        "generated mass. Errors are statistical, and leave out the spread between trainings.",
        "On the resonances the symmetric model's 68% intervals cover "
        + ", ".join(
            f"{with_error(*each, percent=True)} at {tev(pole)}" for pole, each in covered.items()
        )
        + ".",
    ]
    figures = [
        Picture("The resonances.", pictures["ratios"], wide=True),
        Picture(
            "What each estimator makes of the backgrounds, before the signal region's cuts.",
            pictures["spectra-selected"],
            wide=True,
        ),
        Picture("Test events of the continuum.", pictures["profiles"], wide=True),
        Picture(
            "Learning curves. The best epoch is kept, but the last of an adversarial network.",
            pictures["learning"],
            wide=True,
        ),
        Picture("The training prior, after the selection.", pictures["prior"]),
    ]
    return Section("Estimators", paragraphs, tables.resolutions(results), figures)


def svfit(results: Results, pictures: Pictures) -> Section:
    """Return the section on SVfit and the MET covariance."""
    terms = results["met"]["terms"]
    paragraphs = [
        "Elsewhere in this report SVfit is the mode at κ = 6. Where it has no solution, "
        "m(τ, τ, MET) stands in.",
        f"The MET covariance is fitted on training events: {terms['noise']:.1f} GeV in every "
        f"direction, and for each jet {terms['stochastic']:.2f} √(pT/GeV) GeV and "
        f"{terms['constant']:.1%} of pT along it, and {terms['angular']:.2%} of pT across it.",
    ]
    picture = Picture("MET pulls; the outer bins hold the overflow.", pictures["pulls-met"])
    return Section("SVfit", paragraphs, [tables.kappas(results), tables.pulls(results)], [picture])


def selection(settings: Settings, results: Results) -> Section:
    """Return the section with the yields, the tag rates and the datasets."""
    cuts = settings.taus
    backgrounds = ", ".join(PROCESSES.get(name, name) for name in settings.processes.backgrounds)
    paragraphs = [
        f"The {('hardest tagged jet', 'two hardest tagged jets')[settings.legs - 1]} with pT > "
        f"{cuts.min_pt:g} GeV and |η| < {cuts.max_eta:g}, MET > {cuts.min_met:g} GeV, and no "
        f"isolated electron or muon above {cuts.lepton_veto_pt:g} GeV.",
        f"The only backgrounds are {backgrounds}.",
        *_about_weighting(results),
    ]
    found = [tables.yields(results), tables.tag_rates(results), dataset_table(results)]
    return Section("Selection", paragraphs, found)


def _about_weighting(results: Results) -> Iterator[str]:
    yield (
        "Where the tag rates apply, simulated events are not cut on their tags: each choice of "
        "jets is weighted by the measured chance that it is the tagged one."
    )
    for kind, names in results["own_tags"].items():
        if names:
            yield f"The {kind.replace('_', ' ')} of {', '.join(names)} count by their own tags."
    if results["trigger_depends_on_tags"]:
        yield (
            "The trigger depends on the tags, so weighted fakes take the trigger efficiency of the "
            "tagged candidates at their pT and MET."
        )
