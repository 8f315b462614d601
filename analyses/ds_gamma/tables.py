"""The report's tables, from the content of results.json."""

from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any

from ...workflow.page import Table
from ...workflow.wording import ABSENT, scientific, with_error
from . import paper
from .decay import Signal
from .taggers import BEST, NAMES, REFERENCE

Results = Mapping[str, Any]
_PAPER = "Paper"
_TESTS = {"auc": "mixed", "auc_gluon": "gluon", "auc_quark": "quark", "auc_singlet": "other mesons"}
_SPECIALISTS = {"combined_gluon": "gluon", "combined_quark": "quark"}


def figure_text(results: Results, tagger: str, key: str) -> str:
    """Return one of a tagger's figures with its error, or as a bound."""
    figures = results["taggers"][tagger]
    return with_error(figures[key], figures[f"{key}_error"], percent=key.startswith("eff"))


def aucs(results: Results, signal: Signal) -> Table:
    """Return the paper's Table 3, with our further taggers."""
    found = results["taggers"]
    tests = [
        (name, label, key, "mixed")
        for name, label in NAMES.items()
        for key in (_TESTS if name in {REFERENCE, BEST} else ["auc"])
    ]
    tests += [(name, NAMES[REFERENCE], f"auc_{own}", own) for name, own in _SPECIALISTS.items()]
    rows = [
        [label, _TESTS[key], against, figure_text(results, name, key), _published(name, key, ".3f")]
        for name, label, key, against in tests
        if key in found.get(name, {})
    ]
    header = ["Model", "Tested against", "Trained against", "AUC", _PAPER]
    caption = "Area under the ROC curve" + " (the paper's Table 3)" * signal.is_papers
    return _beside_paper(Table(caption, header, rows), signal)


def working_points(results: Results, signal: Signal) -> Table:
    """Return the efficiencies at fixed rejections, and the reverse."""
    forms = {"eff_at_100": ".0%", "eff_at_1000": ".0%", "rejection_at_47": ".0f"}
    rows = [
        [label]
        + [
            cell
            for key, form in forms.items()
            for cell in (figure_text(results, name, key), _published(name, key, form))
        ]
        for name, label in NAMES.items()
        if name in results["taggers"]
    ]
    titles = ("Efficiency at rejection 100", "Efficiency at rejection 1000", "Rejection at 47%")
    header = ["Model", *(cell for title in titles for cell in (title, _PAPER))]
    caption = "Working points. ≥ marks a 95% lower bound, where under 25 background jets pass."
    return _beside_paper(Table(caption, header, rows), signal)


def by_pt(results: Results) -> list[Table]:
    """Return the taggers' figures in the bins of jet pT that hold all classes of jets."""
    if not (bins := results["by_pt"]):
        return []
    header = ["Model", *("{:g}–{:g} GeV".format(*each["pt"]) for each in bins)]
    return [
        Table(
            f"{title}, by jet pT",
            header,
            [
                [NAMES[name], *(figure_text(each, name, key) for each in bins)]
                for name in bins[0]["taggers"]
            ],
        )
        for key, title in (("auc", "AUC"), ("eff_at_100", "Efficiency at rejection 100"))
    ]


def limits(results: Results, signal: Signal) -> Table:
    """Return our yields and limits at two cuts beside the paper's."""
    points = [results["limit"]["chosen"], results["limit"]["paper_cut"]]

    def row(title: str, cells: Sequence[str], published: str = ABSENT) -> list[str]:
        return [title, *cells, published]

    def measured(key: str) -> list[str]:
        return [with_error(*point[key]) for point in points]

    def shares(key: str, state: str) -> list[str]:
        return [with_error(*point[key][state], percent=True) for point in points]

    def limit(key: str) -> list[str]:
        return [scientific(*point[key]) for point in points]

    states = signal.parent.states
    published = {"W+": f"{paper.EFFICIENCY_W_PLUS:.1%}", "W−": f"{paper.EFFICIENCY_W_MINUS:.1%}"}
    rows = [
        row("Score cut", [f"{point['cut']:.4g}" for point in points], f"{paper.SCORE_CUT}"),
        *(
            row(f"{state} efficiency", shares("efficiency", state), published.get(state, ABSENT))
            for state in states
        ),
        *(
            row(f"{state} efficiency without the window", shares("efficiency_at_any_mass", state))
            for state in states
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
        row("Expected limit", limit("expected")),
        row("… if the simulation had no error", limit("expected_known_background")),
    ]
    if signal.is_papers:
        background, expected = f"{paper.BACKGROUND:,}", scientific(paper.LIMIT)
        without_qg = [scientific(point["expected_known_without_qg"]) for point in points]
        rows += [
            row("Background without qg → qg", measured("background_without_qg"), background),
            row("Its limit if the simulation had no error, as in the paper", without_qg, expected),
        ]
    loose = f"Loose cut: {paper.TAG_EFFICIENCY:.0%} of {signal.symbol} jets tagged"
    header = ["", "Our cut", loose + ", as in the paper" * signal.is_papers, f"{_PAPER} (1 fb⁻¹)"]
    caption = "Events in the mass window, with the simulation's statistical errors"
    return _beside_paper(Table(caption, header, rows), signal)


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


def _beside_paper(table: Table, signal: Signal) -> Table:
    """Drop the paper's columns for another decay."""
    kept = [signal.is_papers or not title.startswith(_PAPER) for title in table.header]
    header, *rows = (list(compress(row, kept)) for row in (table.header, *table.rows))
    return Table(table.caption, header, rows)


def _events(value: float, error: float) -> str:
    return with_error(value, error) if value or error else "no event"


def _published(tagger: str, key: str, form: str) -> str:
    value = paper.TAGGERS.get(tagger, {}).get(key)
    return ABSENT if value is None else format(value, form)
