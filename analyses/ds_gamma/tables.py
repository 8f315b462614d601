"""The report's tables, from the content of results.json."""

from collections.abc import Mapping, Sequence
from typing import Any

from ...workflow.page import Table
from ...workflow.wording import ABSENT, scientific, with_error
from . import paper
from .tagger_figures import TAGGER_NAMES

Results = Mapping[str, Any]
_TABLE_3 = (
    ("bdt", "auc", "XGBoost", "mixed", "mixed"),
    ("dnn", "auc", "DNN", "mixed", "mixed"),
    ("cnn", "auc", "CNN", "mixed", "mixed"),
    ("combined", "auc", "Combined", "mixed", "mixed"),
    ("combined", "auc_gluon", "Combined", "gluon", "mixed"),
    ("combined", "auc_quark", "Combined", "quark", "mixed"),
    ("combined", "auc_singlet", "Combined", "Υ, J/ψ, φ", "mixed"),
    ("combined_gluon", "auc_gluon", "Combined", "gluon", "gluon"),
    ("combined_quark", "auc_quark", "Combined", "quark", "quark"),
)


def figure_text(results: Results, tagger: str, key: str) -> str:
    """Return one of a tagger's figures with its error, or as a bound."""
    figures = results["taggers"][tagger]
    return with_error(figures[key], figures[f"{key}_error"], percent=key.startswith("eff"))


def aucs(results: Results) -> Table:
    """Return the paper's Table 3."""
    rows = [
        [*labels, figure_text(results, tagger, key), _published(tagger, key, ".3f")]
        for tagger, key, *labels in _TABLE_3
        if key in results["taggers"][tagger]
    ]
    header = ["Model", "Tested against", "Trained against", "AUC", "Paper"]
    return Table("Area under the ROC curve (the paper's Table 3)", header, rows)


def working_points(results: Results) -> Table:
    """Return the efficiencies at fixed rejections, and the reverse."""
    forms = {"eff_at_100": ".0%", "eff_at_1000": ".0%", "rejection_at_47": ".0f"}
    rows = [
        [label]
        + [
            cell
            for key, form in forms.items()
            for cell in (figure_text(results, name, key), _published(name, key, form))
        ]
        for name, label in TAGGER_NAMES.items()
    ]
    titles = ("Efficiency at rejection 100", "Efficiency at rejection 1000", "Rejection at 47%")
    header = ["Model", *(cell for title in titles for cell in (title, "Paper"))]
    caption = "Working points. ≥ marks a 95% lower bound, where under 25 background jets pass."
    return Table(caption, header, rows)


def limits(results: Results) -> Table:
    """Return our yields and limits at two cuts beside the paper's."""
    points = [results["limit"]["chosen"], results["limit"]["paper_cut"]]

    def row(title: str, cells: Sequence[str], published: str = ABSENT) -> list[str]:
        return [title, *cells, published]

    def measured(key: str, *, percent: bool = False) -> list[str]:
        return [with_error(*point[key], percent=percent) for point in points]

    def limit(key: str) -> list[str]:
        return [scientific(point[key]) for point in points]

    rows = [
        row("Score cut", [f"{point['cut']:.4g}" for point in points], f"{paper.SCORE_CUT}"),
        row(
            "W+ efficiency",
            measured("efficiency_w_plus", percent=True),
            f"{paper.EFFICIENCY_W_PLUS:.1%}",
        ),
        row(
            "W− efficiency",
            measured("efficiency_w_minus", percent=True),
            f"{paper.EFFICIENCY_W_MINUS:.1%}",
        ),
        *(
            row(
                f"{name} efficiency without the window",
                [with_error(*p["efficiency_at_any_mass"][index], percent=True) for p in points],
            )
            for index, name in enumerate(("W+", "W−"))
        ),
        *(
            row(name, [_events(*point["by_process"][name]) for point in points])
            for name in points[0]["by_process"]
        ),
        row("All background", measured("background")),
        row(
            "Its statistical error",
            [f"{p['background'][1] / p['background'][0]:.1%}" for p in points],
        ),
        row("Expected limit", [scientific(*point["expected"]) for point in points]),
        row("… with that error in the likelihood", limit("expected_with_simulation_error")),
        row(
            "Background without qg → qg", measured("background_without_qg"), f"{paper.BACKGROUND:,}"
        ),
        row(
            "Expected limit without qg → qg", limit("expected_without_qg"), scientific(paper.LIMIT)
        ),
    ]
    header = [
        "",
        "Our cut",
        f"{paper.TAG_EFFICIENCY:.0%} of Ds jets tagged, as in the paper",
        "Paper (1 fb⁻¹)",
    ]
    return Table(
        "Events in the mass window, with the simulation's statistical errors", header, rows
    )


def checks(results: Results) -> Table:
    """Return each weighted background beside the direct count."""
    rows = []
    for check in results["limit"]["checks"]:
        if entries := check.get("entries"):
            comparison = f"{entries['seen']} seen, {entries['expected']:.2g} expected"
        else:
            comparison = with_error(*check["ratio"]) if check["ratio"][0] else ABSENT
        verdict = {True: "yes", False: "NO", None: ABSENT}[check["agrees"]]
        rows.append(
            [
                check["title"],
                _events(*check["weighted"]),
                _events(*check["direct"]),
                comparison,
                verdict,
            ]
        )
    header = ["Sample", "Weighted", "Direct", "Direct / weighted", "Within 3σ"]
    return Table("The weighting against direct counts", header, rows)


def cutflow(results: Results) -> Table:
    """Return the direct counts after each step."""
    flow = results["cutflow"]
    rows = [[name, *(f"{each:.1%}" for each in shares)] for name, shares in flow["signal"].items()]
    rows += [
        [name, *(scientific(each) if each else "0" for each in events)]
        for name, events in flow["backgrounds"].items()
    ]
    if flow["data"]:
        blinded = ["blinded"] * (len(flow["steps"]) - len(flow["data"]))
        rows.append(["data", *(f"{each:,.0f}" for each in flow["data"]), *blinded])
    caption = "Direct counts: the share of the signal, and background events at the luminosity"
    return Table(caption, ["Process", *flow["steps"]], rows)


def _events(value: float, error: float) -> str:
    return with_error(value, error) if value else "no event"


def _published(tagger: str, key: str, form: str) -> str:
    value = paper.TAGGERS.get(tagger, {}).get(key)
    return ABSENT if value is None else format(value, form)
