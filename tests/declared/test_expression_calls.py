"""What expressions hand to other code: correctionlib, SVfit, Python functions and LLVM."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import awkward as ak
import numpy as np
import pytest
from memory_source import MemorySource, as_python, defining, evaluate
from test_expression_language import NAMES, SOURCE

from rarefind.processors.expressions import (
    Field,
    Formula,
    Frame,
    PlacedError,
    Scope,
    named_corrections,
)
from rarefind.processors.svfit import FIELDS, svfit


def by_pt(*factors):
    return {"nodetype": "binning", "input": "pt", "edges": [25.0, 45.0, 200.0]} | {
        "content": factors,
        "flow": "error",
    }


CORRECTION = {
    "name": "id",
    "version": 1,
    "inputs": [{"name": "pt", "type": "real"}, {"name": "point", "type": "string"}],
    "output": {"name": "factor", "type": "real"},
    "data": {
        "nodetype": "category",
        "input": "point",
        "content": [{"key": "tight", "value": by_pt(0.5, 2.0)}],
        "default": 1.0,
    },
}
FILES = {("sf.json", "id"): json.dumps({"schema_version": 2, "corrections": [CORRECTION]})}


def corrected(inputs):
    formula = Formula(f"correction('sf.json', 'id', {inputs})", ("weight",))
    assert named_corrections(formula) == set(FILES)
    return Scope(SOURCE.catalogue, FILES).compile(formula)


def test_a_correction_out_of_range_is_an_error_unless_the_frame_is_tolerant():
    frame, term = Frame(SOURCE), corrected("muons.pt, 'tight'")
    assert as_python(frame.tolerant().evaluate(term)) == [[2, 0.5, 0.5], [], [None]]
    with pytest.raises(PlacedError, match=r"weight: .*'id' has no value"):
        frame.evaluate(term)
    assert as_python(frame.where(np.arange(3) < 2).evaluate(term)) == [[2, 0.5, 0.5], []]
    assert as_python(frame.evaluate(corrected("muons[1].pt, 'tight'"))) == [0.5, None, None]


def test_a_correction_of_nan_is_nan():
    term = corrected("events.Jet.score * 100 + 1, 'tight'")
    np.testing.assert_array_equal(Frame(SOURCE).evaluate(term).values, [2, np.nan, 0.5, 2])


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ("muons.pt", "takes 2 inputs, in this order: pt .real., point .string."),
        ("'tight', muons.pt", "'pt' must be a number"),
        ("muons.pt, 'tigth'", "Did you mean 'tight'"),
    ],
)
def test_a_correction_is_checked_before_any_work(inputs, message):
    with pytest.raises(PlacedError, match=message):
        corrected(inputs)


def test_svfit_knows_each_legs_decay_through_a_joined_list():
    def leg(**fields):
        return {name: [[value], []] for name, value in fields.items()}

    met = {"px": 10.0, "py": 12.0, "cov_xx": 200.0, "cov_xy": 0.0, "cov_yy": 200.0}
    source = MemorySource(
        {
            "taus": leg(pt=40.0, eta=0.0, phi=0.0, mass=0.8, decay_mode=1),
            "muons": leg(pt=30.0, eta=0.0, phi=2.5, mass=0.1),
            "met": {name: [value] * 2 for name, value in met.items()},
        }
    )
    row = [15, 1, 40, 0, 0, 0.8, 13, -1, 30, 0, 2.5, 0.1, *met.values()]
    [mass] = svfit({name: [value] for name, value in zip(FIELDS, row, strict=True)}).mass
    masses = evaluate(source, "svfit(c.first, c.second)", c="combinations(concat(taus, muons), 2)")
    assert masses == [[pytest.approx(mass)], []]
    assert evaluate(source, "svfit(taus[0], muons[0])") == [pytest.approx(mass), None]


@pytest.mark.parametrize(
    ("function", "same", "use"),
    [
        (lambda events: ak.num(events.Jet), "count(events.Jet)", "f"),
        (lambda met, z: met.pt + z.first.px, "met.pt + z.first.px", "f"),
        (lambda muons: muons[muons.pt > 35], "muons[muons.pt > 35]", "without(f, z).energy"),
        (lambda muons: muons.pt > 35, "muons.pt > 35", "muons[f].eta"),
        (lambda muons: ak.ones_like(muons.pt), "muons.pt * 0 + 1", "f + muons.pt"),
        (lambda muons: ak.firsts(muons, axis=1), "muons[0]", "without(muons, f).pt"),
        (lambda muons: ak.combinations(muons, 2), "dimuons", "f.mass + f.second.tight"),
        (
            lambda dimuons: dimuons[dimuons.charge == 0],
            "dimuons[dimuons.charge == 0]",
            "f.first.pt",
        ),
        (lambda jets, muons: jets + ak.firsts(muons), "jets + muons[0]", "max(f.mass)"),
        (lambda jets: ak.with_field(jets, 2 * jets.PT, "pt"), "scaled(jets, 2)", "f.PT"),
    ],
)
def test_a_python_function_does_what_its_expression_does(function, same, use):
    term = defining(Scope(SOURCE.catalogue), **NAMES, f=function).compile(Formula(use))
    expected = evaluate(SOURCE, use, **NAMES, f=same)
    SOURCE.asked.clear()
    for is_kept in (np.array([True, False, True]), np.ones(3, bool)):
        result = as_python(Frame(SOURCE).where(is_kept).evaluate(term))
        assert ak.almost_equal(result, ak.Array(expected)[is_kept].tolist(), dtype_exact=False)
    assert SOURCE.asked <= term.reads


def test_a_python_function_reads_only_what_it_touches_and_registers_nothing():
    behaviours = dict(ak.behavior)
    term = Scope(SOURCE.catalogue).compile(Formula(lambda muons: ak.sum(muons.px, axis=1)))
    assert term.reads == {Field("muons", name) for name in ("", "pt", "phi")}
    assert ak.behavior == behaviours


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda muon: muon.pt, "Did you mean 'muons'"),
        (lambda muons: muons.ptt, "raised AttributeError"),
        (lambda muons: ak.sum(muons.pt), "one entry for each event"),
        (lambda met: met.pt[met.pt > 15], "one entry for each event"),
        (lambda muons: muons.pt[:, :, np.newaxis], "numbers, records or one list"),
    ],
)
def test_a_wrong_python_function_is_refused(function, message):
    with pytest.raises(PlacedError, match=message):
        evaluate(SOURCE, "f", f=function)


def test_threads_compile_and_evaluate_at_once():
    def total(limit):
        return evaluate(SOURCE, f"sum(cbrt(muons[muons.pt > {limit}].pt) > 0)")

    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(total, [25, 45] * 16))
    assert results == [[3, 0, 0], [1, 0, 0]] * 16


def test_compiled_code_is_reused_and_survives_a_damaged_or_unwritable_cache(tmp_path):
    script = (
        "from memory_source import MemorySource, evaluate\n"
        "print(evaluate(MemorySource({'jets': {'pt': [[1.0, 2.0]]}}), 'sum(jets.pt)'))"
    )

    def run(cache):
        environment = os.environ | {"RAREFIND_CACHE": str(cache)}
        command, folder = [sys.executable, "-c", script], Path(__file__).parent
        assert subprocess.check_output(command, env=environment, cwd=folder) == b"[3.0]\n"

    run(tmp_path)
    [stored] = (tmp_path / "kernels").iterdir()
    content, inode = stored.read_bytes(), stored.stat().st_ino
    run(tmp_path)
    assert stored.stat().st_ino == inode
    stored.write_bytes(content[:200])
    run(tmp_path)
    assert stored.read_bytes() == content
    run(stored)
