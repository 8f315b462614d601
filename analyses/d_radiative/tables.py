"""The tables of the report, from the content of results.json."""

from collections.abc import Mapping
from typing import Any

from ...workflow.page import Table
from ...workflow.wording import ABSENT, scientific, with_error
from . import labels, paper

Results = Mapping[str, Any]


def tags(results: Results) -> Table:
    """Return the paper's table of yields and efficiencies, with its own values beside ours."""
    found, modes = results["tags"], []
    for mode, name in enumerate(labels.MODES):
        own = {key: values[mode] for key, values in found.items() if isinstance(values, list)}
        modes.append(
            [
                name,
                with_error(own["yields"] / 1000, own["yield_errors"] / 1000),
                f"{paper.SINGLE_TAGS[mode] / 1000:,.0f}",
                with_error(own["efficiency"], own["efficiency_errors"], percent=True),
                f"{own['counted_efficiency']:.1%}",
                f"{paper.SINGLE_EFFICIENCY[mode]:.1%}",
                f"{results['before']['double_efficiency'][mode]:.1%}",
                f"{results['after']['double_efficiency'][mode]:.1%}",
                f"{paper.DOUBLE_EFFICIENCY[mode]:.1%}",
                own["resolution"],
            ]
        )
    header = ["Mode", "N(ST) / 1000", "Paper", "ε(ST)", "By counting", "Paper", "ε(DT) before"]
    header += ["ε(DT) after", "Paper", "Convolved with"]
    return Table("Efficiencies leave out the K_S's and the π⁰'s branching fractions", header, modes)


def backgrounds(results: Results) -> Table:
    """Return the expected background by origin, before and after the classifier."""
    stages = [results[stage]["backgrounds"] for stage in ("before", "after")]
    rows = [
        [title, *(with_error(*each[name]) if each[name][0] else ABSENT for each in stages)]
        if stages[0][name][0]
        else [title, "not simulated, or none selected", ABSENT]
        for name, (title, _) in labels.ORIGINS.items()
    ]
    caption = "Expected background; a dash means that no simulated test event is left"
    return Table(caption, ["Origin", "Before the classifier", "After"], rows)


def selections(results: Results) -> Table:
    """Return the performance of each selection."""
    rows = [
        [
            labels.selection(name) + " †" * each["at_floor"],
            with_error(each["efficiency"], each["efficiency_error"], percent=True),
            with_error(each["rejection"], each["rejection_error"]),
            limit_text(each["expected_limit"], each["expected_limit_error"]),
            f"{each['efficiency_at_third']:.1%}",
            with_error(each["rejection_at_third"], each["rejection_at_third_error"]),
        ]
        for name, each in results["selections"].items()
    ]
    header = ["Selection", "Efficiency", "Rejection", "Expected limit"]
    caption = (
        "At Punzi's best cuts, and at those tuned to keep a third of the signal. † Few validation "
        "events pass, so a larger simulation may favour tighter cuts"
    )
    return Table(caption, [*header, "Efficiency near a third", "Rejection there"], rows)


def cuts(results: Results) -> Table:
    """Return the chosen cuts."""
    signs = {"at_most": "≤", "at_least": "≥"}
    rows = [
        [
            labels.selection(name),
            ", ".join(
                f"{variable} {signs[side]} {value:.3g}"
                for variable, cut in chosen.items()
                for side, value in cut.items()
            ),
        ]
        for name, chosen in results["cuts"].items()
    ]
    caption = "Cuts on sizes of variables, on a background's score, or on its quantile"
    return Table(caption, ["Selection", "Cuts"], rows)


def sculpting(results: Results) -> Table:
    """Return how much each selection changes each background's shape."""
    rows = []
    for name, selection in results["selections"].items():
        row = [labels.selection(name)]
        for each in selection["sculpting"].values():
            row += (
                [with_error(each["divergence"], each["error"]), f"{each['p_value']:.2g}"]
                if each
                else [ABSENT] * 2
            )
        rows.append(row)
    caption = (
        "Jensen-Shannon divergence from the shape before the cuts, in bits, and the p-value of no "
        "change; a dash means fewer than 50 effective events"
    )
    return Table(caption, ["Selection", "π⁰ e ν", "p", "Other", "p"], rows)


def multiplicative(result: Results) -> Table:
    """Return the relative uncertainties of the efficiency."""
    rows = [
        [title, f"{each['size']:.1%}", "computed" if each["computed"] else "from the settings"]
        for name, title in labels.UNCERTAINTIES.items()
        for each in [result["multiplicative"][name]]
    ]
    rows.append(["Total", f"{result['uncertainty']:.1%}", ""])
    return Table("Multiplicative uncertainties", ["Source", "Size", "Origin"], rows)


def additive(result: Results) -> Table:
    """Return the limit with each set of shapes."""
    rows = [[name, scientific(limit)] for name, limit in result["additive"].items()]
    rows += [[name, f"Left out. {why}"] for name, why in result["failed_variations"].items()]
    return Table("Limits before smearing; the weakest is kept", ["Shapes", "Limit"], rows)


def unseen(result: Results) -> Table:
    """Return the background datasets without a selected event."""
    rows = [[name, f"{events:,.1f}"] for name, events in result["unseen"].items()]
    caption = "Backgrounds without a selected event, which join the templates' statistical error"
    return Table(caption, ["Dataset", "Events that it could leave"], rows)


def limits(result: Results) -> Table:
    """Return the limit step by step, and its cross-check."""
    cls = result["cls"]
    rows = {
        "Bayesian, nominal shapes, no systematics; with any weights of pseudo-data": result[
            "statistical"
        ],
        "Bayesian, smeared, with the nominal shapes and their statistics": result["nominal_shapes"],
        "CLs, with the same uncertainties": cls.get("observed") or cls.get("pseudo_data"),
        "Bayesian, with the weakest shapes: the result": result["limit"],
        "The same, expected without signal": result["expected"],
        "CLs, expected without signal": cls["expected"][2] if "expected" in cls else None,
    }
    caption = f"Upper limits at {result['level']:.0%}, from the {result['data'].lower()}"
    return Table(caption, ["Method", "Limit"], [[n, limit_text(v)] for n, v in rows.items()])


def predictions(result: Results) -> Table:
    """Return which predictions lie above the limit."""
    rows = [
        [name, scientific(value), "above" if value > result["limit"] else "below"]
        for name, (value, *_) in paper.PREDICTIONS.items()
    ]
    return Table("The predictions of the paper's Table 1", ["Model", "Value", "To the limit"], rows)


def closure(results: Results) -> Table:
    """Return the outcome of the pseudo-experiments."""
    rows = [
        [
            labels.TESTS[name],
            scientific(each["generated"]) if each["generated"] else "0",
            f"{len(each['pulls'])}",
            f"{each['failed']}",
            *(
                [
                    with_error(each["mean_pull"], each["mean_pull_error"]),
                    f"{each['pull_width']:.2f}",
                    f"{each['above_3_sigma']}",
                ]
                if "mean_pull" in each
                else [ABSENT] * 3
            ),
        ]
        for name, each in results["closure"].items()
    ]
    header = ["Test", "Generated", "Fitted", "Failed", "Mean pull", "Width", "Above 3σ"]
    return Table("Pseudo-experiments", header, rows)


def limit_text(value: float | None, error: float | None = None) -> str:
    """Return a limit, or a dash if there is none."""
    return ABSENT if value is None else scientific(value, error)
