"""The limits and the cutflow of results.json as pandas tables, whichever search wrote it."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

_Json = Mapping[str, Any]
_BANDS = ("minus_2_sigma", "minus_1_sigma", "expected", "plus_1_sigma", "plus_2_sigma")
_NUMBERS = ("mass", "observed", "expected", *_BANDS[:2], *_BANDS[3:])
"""The main ones stand first, since pandas leaves out the middle of a table in a narrow window."""


def limit_table(search: str, results: _Json) -> pd.DataFrame:
    """Return a row for each signal, with its parameters other than the mass in the last columns."""
    readers = {
        "zprime": _tau_limits,
        "wprime": _tau_limits,
        "ds-gamma": _ds_gamma_limits,
        "d-radiative": _d_radiative_limits,
    }
    is_shipped = search in readers and results and "limits" not in results
    limits = dict(readers[search](results)) if is_shipped else results.get("limits", {})
    rows = [_limit_row(limit) for limit in limits.values()]
    columns = dict.fromkeys([*_NUMBERS, "unit", *(key for row in rows for key in row)])
    table = pd.DataFrame(rows, pd.Index(list(limits), name="signal"), list(columns))
    return table.astype(dict.fromkeys(_NUMBERS, float))


def _limit_row(limit: _Json) -> dict[str, Any]:
    plain = {key: limit[key] for key in ("mass", "observed", "unit") if key in limit}
    bands = zip(_BANDS, limit.get("expected") or [None] * len(_BANDS), strict=True)
    return {"unit": "pb", **(limit.get("parameters") or {}), **plain, **dict(bands)}


def _only_median(expected: float | None) -> list[float | None]:
    return [None, None, expected, None, None]


def _tau_limits(results: _Json) -> Iterator[tuple[str, _Json]]:
    for pole, figures in results["estimators"]["symmetric"].items():
        expected = figures["limit_bands"] or _only_median(figures["limit"])
        yield pole, {"mass": float(pole), "observed": figures["observed"], "expected": expected}


def _ds_gamma_limits(results: _Json) -> Iterator[tuple[str, _Json]]:
    limit, unit = results["limit"], results["quantity"]
    if limit["shape"] is not None:
        fit = limit["shape_fit"]
        yield "shape", {"observed": fit["observed"], "expected": fit["bands"], "unit": unit}
    if limit["counting"] is not None:
        bands = limit["counting_bands"]
        yield "counting", {"observed": limit["observed"], "expected": bands, "unit": unit}


def _d_radiative_limits(results: _Json) -> Iterator[tuple[str, _Json]]:
    result, unit = results["result"], "B(D⁺ → γ e⁺ ν)"
    if result.get("limit") is not None:
        observed = result["limit"] if result["data"] == "Data" else None  # Or else pseudo-data.
        expected = _only_median(result["expected"])
        yield "bayesian", {"observed": observed, "expected": expected, "unit": unit}
    if (cls := result.get("cls", {})).get("expected"):
        yield "cls", {"observed": cls["observed"], "expected": cls["expected"], "unit": unit}


def cutflow_table(search: str, results: _Json) -> pd.DataFrame:
    """Return a row for each process and cut. What a shipped search does not count is NaN."""
    flows = results.get("cutflow", {})
    if search == "ds-gamma" and "steps" in flows:
        flows = _ds_gamma_cutflow(flows)
    elif search in {"zprime", "wprime"} and not flows:
        flows = _tau_cutflow(results.get("yields", {}))
    rows = [
        {"process": process, "cut": cut, **row}
        for process, cuts in flows.items()
        for cut, row in cuts.items()
    ]
    names = ["process", "cut", "events", "yield", "error", *(key for row in rows for key in row)]
    return pd.DataFrame(rows, columns=list(dict.fromkeys(names))).set_index(["process", "cut"])


def _ds_gamma_cutflow(flow: _Json) -> dict[str, _Json]:
    """Give the signal, which has no cross-section, as efficiencies. Blind data end early."""

    def rows(column: str, numbers: list[float]) -> _Json:
        return {step: {column: n} for step, n in zip(flow["steps"], numbers, strict=False)}

    counted = {**flow["backgrounds"], **({"data": flow["data"]} if flow["data"] else {})}
    signals = {name: rows("efficiency", shares) for name, shares in flow["signal"].items()}
    return signals | {name: rows("yield", events) for name, events in counted.items()}


def _tau_cutflow(yields: _Json) -> dict[str, _Json]:
    return {
        sample: {
            "produced": {"yield": row["produced"]},
            "selected": {"yield": row["true_taus"] + row["fake_taus"]},
            "signal region": {"yield": row["in_region"]},
        }
        for sample, row in yields.items()
    }
