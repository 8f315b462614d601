"""Random expressions give what a plain event loop gives."""

import numpy as np
import pytest
from memory_source import MemorySource, as_python
from random_expressions import LISTS, Writer, random_events

from rarefind.processors.expressions import Formula, Frame, Scope

EVENTS = random_events(seed=1, length=40)
FIELDS = ("pt", "eta", "phi", "mass", "charge")


@pytest.fixture(autouse=True)
def _own_cache(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("RAREFIND_CACHE", str(tmp_path_factory.getbasetemp()))


@pytest.fixture(scope="module")
def source():
    return MemorySource(
        {
            name: {field: [[o[field] for o in event[name]] for event in EVENTS] for field in FIELDS}
            for name in LISTS
        }
        | {"events": {"run": [event["run"] for event in EVENTS]}}
    )


def assert_equal(result, expected, text):
    for event in zip(as_python(result), expected, strict=True):
        given, wanted = (np.array(value, float) for value in event)  # None becomes NaN.
        np.testing.assert_allclose(given, wanted, 1e-8, 1e-8, err_msg=text, strict=True)
    assert not np.isnan(result.values).any(), text


@pytest.mark.parametrize("seed", range(120))
def test_a_random_expression_agrees_with_an_event_loop(source, seed):
    text, loop = Writer(seed).expression(depth=2 + seed % 2)
    expected = [loop(event) for event in EVENTS]
    term = Scope(source.catalogue).compile(Formula(text))
    source.asked.clear()

    # A part of the events goes both before and after the whole, whose results it then shares.
    whole, is_kept = Frame(source), np.random.default_rng(seed).random(len(EVENTS)) < 0.5
    kept = [value for value, keep in zip(expected, is_kept, strict=True) if keep]
    assert_equal(whole.where(is_kept).evaluate(term), kept, text)
    assert_equal(whole.evaluate(term), expected, text)
    assert_equal(whole.where(is_kept).evaluate(term), kept, text)
    assert_equal(whole.where(np.zeros(len(EVENTS), bool)).evaluate(term), [], text)
    assert source.asked <= term.reads
