import itertools
import math

import awkward as ak
import numpy as np
import pytest
import uproot
import vector

from rarefind.processors.cuts import TauCuts
from rarefind.processors.files import inspect, read_file
from rarefind.processors.met_resolution import MetResolution, jet_sums
from rarefind.processors.records import to_records
from rarefind.processors.tau_candidates import Shift, TauCandidates, chance, is_true_tau

CUTS = TauCuts()


def random_jets(rng, sizes):
    total = sizes.sum()
    fields = {
        "pt": 30 + rng.exponential(150, total),
        "eta": rng.uniform(-3, 3, total),
        "phi": rng.uniform(-np.pi, np.pi, total),
        "mass": rng.uniform(0, 10, total),
        "tag": rng.integers(0, 2, total),
    }
    return ak.unflatten(ak.zip(fields), sizes)


@pytest.fixture(scope="module")
def records():
    rng, size = np.random.default_rng(0), 400
    taus = random_jets(rng, rng.integers(0, 7, size))
    met = ak.zip({"pt": rng.exponential(300, size), "phi": rng.uniform(-np.pi, np.pi, size)})
    leptons = [random_jets(rng, rng.binomial(1, 0.1, size)) for _ in range(2)]
    tau = ak.with_field(taus[:, :1], -15, "pdg")
    boson = ak.with_field(ak.with_field(tau, 34, "pdg"), 1234.0, "mass")
    particles = ak.concatenate([boson, tau], axis=1)
    fields = {
        "identity": np.arange(size),
        "weight": np.ones(size),
        "taus": taus,
        "met": met,
        "electrons": leptons[0],
        "muons": leptons[1],
        "truth": ak.zip({"particles": particles, "genmet": met}, depth_limit=1),
    }
    return ak.zip(fields, depth_limit=1)


def scalar_selection(event, legs, scale):
    """The masses of the hardest tagged taus at this energy scale, or None."""
    tagged = [
        vector.obj(pt=each["pt"] * scale, eta=each["eta"], phi=each["phi"], mass=each["mass"])
        for each in event["taus"]
        if each["tag"] and each["pt"] * scale > CUTS.min_pt and abs(each["eta"]) < CUTS.max_eta
    ]
    taus = sorted(tagged, key=lambda each: -each.pt)[:legs]
    met = vector.obj(**event["met"])
    for tau in taus:
        met -= tau.to_2D() * (1 - 1 / scale)
    if len(taus) < legs or met.pt <= CUTS.min_met or event["electrons"] or event["muons"]:
        return None

    def mt2(first, second):
        return 2 * first.pt * second.pt * (1 - math.cos(first.phi - second.phi))

    if legs == 1:
        return {"mt": math.sqrt(mt2(taus[0], met))}
    return {
        "mvis": (taus[0] + taus[1]).mass,
        "mvismet": (taus[0] + taus[1] + vector.obj(px=met.x, py=met.y, pz=0, mass=0)).mass,
        "mttot": math.sqrt(sum(mt2(*pair) for pair in itertools.combinations([*taus, met], 2))),
    }


@pytest.mark.parametrize("legs", [1, 2])
@pytest.mark.parametrize(
    ("truth", "shift", "scale"),
    [
        (False, Shift.NOMINAL, 1),
        (True, Shift.NOMINAL, 1),
        (True, Shift.UP, 1.03),
        (True, Shift.DOWN, 0.97),
    ],
)
def test_the_tagged_candidate_is_that_of_a_plain_loop(records, legs, truth, shift, scale):
    found = TauCandidates(legs, truth=truth).rows(records).candidates
    assert truth or ak.all(found.tagged)
    found = found[found.tagged & (found.shift == int(shift))].tolist()
    expected = [scalar_selection(event, legs, scale) for event in records.tolist()]
    assert sum(map(bool, expected)) > 20
    for candidates, masses in zip(found, expected, strict=True):
        assert len(candidates) == bool(masses)
        for name, mass in (masses or {}).items():
            assert candidates[0][name] == pytest.approx(mass, rel=1e-6)


def test_truth_gives_the_mass_and_marks_the_true_tau(records):
    rows = TauCandidates(2).rows(records)
    assert ak.all(rows.truth.mass == 1234 * (ak.num(records.taus) > 0))
    is_the_tau = rows.taus.pt == ak.fill_none(ak.firsts(records.taus.pt), 0)
    assert ak.all(rows.truth.real[is_the_tau])
    assert ak.mean(rows.truth.real[~is_the_tau]) < 0.03


@pytest.mark.parametrize("legs", [1, 2])
def test_chunks_without_events_or_taus(records, legs):
    assert len(TauCandidates(legs).rows(records[:0])) == 0
    assert (
        ak.sum(ak.num(TauCandidates(legs).rows(records[ak.num(records.taus) == 0]).candidates)) == 0
    )


@pytest.mark.parametrize("legs", [1, 2])
def test_a_candidates_chance_is_the_sum_over_all_tag_outcomes(legs):
    earlier, rates = [0.3, 1.0], [0.6, 0.01, 1.0, 0.0, 0.25]
    expected = dict.fromkeys(itertools.combinations(range(5), legs), 0.0)
    for tags in itertools.product([0, 1], repeat=5):
        if len(hardest := tuple(np.flatnonzero(tags)[:legs])) == legs:
            expected[hardest] += math.prod(
                r if t else 1 - r for r, t in zip(rates, tags, strict=True)
            )
    rows = list(np.array(list(expected)).T + len(earlier))
    found = chance(np.array(earlier + rates), np.full(len(expected), len(earlier)), rows)
    np.testing.assert_allclose(found, list(expected.values()), atol=1e-9)


def test_the_met_model_recovers_the_smearing_of_each_jet():
    rng, size, true = np.random.default_rng(1), 20_000, MetResolution(8, 1.2, 0.05, 0.02)
    jets = random_jets(rng, rng.integers(0, 4, size))
    pt, phi = (ak.to_numpy(ak.flatten(jets[name])) for name in ("pt", "phi"))
    along = rng.normal(0, np.sqrt(true.stochastic**2 * pt + (true.constant * pt) ** 2))
    each_jet = (along + 1j * rng.normal(0, true.angular * pt)) * np.exp(1j * phi)
    summed = [
        ak.sum(ak.unflatten(part, ak.num(jets)), axis=1) for part in (each_jet.real, each_jet.imag)
    ]
    error = np.column_stack([ak.to_numpy(each) for each in summed]) + rng.normal(
        0, true.noise, (size, 2)
    )
    fitted = MetResolution.fit(jet_sums(jets), error)
    assert vars(fitted) == pytest.approx(vars(true), rel=0.12)
    pull = fitted.pull(jet_sums(jets), error, rng.uniform(0, np.pi, size))
    assert np.std(pull) == pytest.approx(1, abs=0.02)


def test_the_true_taus_of_nanoaod_are_those_that_cms_calls_hadronic(reference_data):
    path = reference_data / "cms-nanoaod-dy.root"
    records = to_records(read_file(inspect(str(path), ("event", "taus", "truth"))))
    with uproot.open(path) as file:
        flavour = ak.flatten(file["Events/Tau_genPartFlav"].array())
    is_true = ak.flatten(is_true_tau(records.taus, records.truth.particles))
    assert ak.any((flavour == 3) | (flavour == 4))
    assert set(flavour[is_true].tolist()) == {5}
