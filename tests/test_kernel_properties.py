"""What must hold of the compiled kernels for any input, tried on seeded random ones."""

import math
from itertools import pairwise

import awkward as ak
import numpy as np
import pytest
import scalar_reference
import vector
from scalar_reference import wrap
from scipy import stats
from test_observables import assert_matches_reference, jet, member, random_jet

from rarefind.processors.identity import (
    Purpose,
    draw_group,
    hash_events,
    hash_numbers,
    split_position,
)
from rarefind.processors.images import jet_images
from rarefind.processors.kinematics import most_opposite, nearest
from rarefind.processors.observables import jet_observables
from rarefind.processors.tau_masses import MASSES

SHARES = ("abs_jet_charge", "f_em", "p_core1", "p_core2", "f_core1", "f_core2", "f_core3", "ptd2")


@pytest.fixture(params=range(3))
def rng(request):
    return np.random.default_rng(request.param)


@pytest.fixture
def jets(rng):
    return [random_jet(rng) for _ in range(60)]


def table(jets):
    return ak.to_dataframe(jet_observables(ak.Array([jets]))[0])


def images(jets):
    return jet_images(ak.Array([jets]))[0].to_numpy()


def moved(jets, **changes):
    """Apply a function to a field of each constituent, and of the axis if that has it."""

    def change(item):
        return item | {name: changes[name](item[name]) for name in changes if name in item}

    return [change(each) | {"constituents": [*map(change, each["constituents"])]} for each in jets]


def assert_alike(first, second):
    np.testing.assert_allclose(table(first), table(second), rtol=1e-5, atol=1e-6)


def test_the_order_of_constituents_does_not_matter(rng, jets):
    shuffled = [
        each | {"constituents": list(rng.permutation(each["constituents"]))} for each in jets
    ]
    assert_alike(shuffled, jets)
    np.testing.assert_allclose(images(shuffled), images(jets), rtol=1e-6)


def test_rotations_mirrors_and_charge_conjugation_do_not_matter(rng, jets):
    angle = rng.uniform(-math.pi, math.pi)
    rotated = moved(jets, phi=lambda phi: wrap(phi + angle))
    mirrored = moved(jets, eta=np.negative, phi=np.negative, charge=np.negative)
    assert_alike(rotated, jets)
    assert_alike(mirrored, jets)
    np.testing.assert_allclose(images(rotated), images(jets), rtol=1e-6)
    np.testing.assert_allclose(images(mirrored)[:, ::-1, ::-1], images(jets), rtol=1e-6)


@pytest.mark.parametrize("kernel", [jet_observables, jet_images])
def test_chunks_and_masks_do_not_matter(rng, jets, kernel):
    events = ak.unflatten(ak.Array(jets), rng.multinomial(len(jets), [1 / 40] * 40))
    whole, kept = kernel(events), rng.random(40) < 0.5
    edges = [0, *np.sort(rng.integers(0, 41, 6)), 40]
    pieces = [kernel(events[start:stop]) for start, stop in pairwise(edges)]
    assert ak.array_equal(ak.concatenate(pieces), whole, same_content_types=False)
    assert ak.array_equal(kernel(events[kept]), whole[kept], same_content_types=False)


def test_bounds(jets):
    rows, slack = table(jets), 1 + 1e-6
    assert (rows >= 0).all(axis=None)
    assert (rows[list(SHARES)] <= slack).all(axis=None)
    for smaller, larger in (
        (rows.m_tracks, rows.m_jet),
        (rows.abs_charge, rows.n_charged),
        (rows.p_core1, rows.p_core2),
        (rows.f_core1, rows.f_core2),
        (rows.f_core2, rows.f_core3),
        (1 / (rows.n_charged + rows.n_neutral), rows.ptd2),
        (rows.lha**2, rows.width),
        (rows.width**2, rows.mass_angularity),
    ):
        assert (smaller <= larger * slack).all()
    pt = np.array([sum(each["pt"] for each in one["constituents"]) for one in jets])
    assert (images(jets).sum(axis=(1, 2, 3)) <= pt * slack).all()


def test_a_collinear_splitting_leaves_the_safe_observables(jets):
    neutral = moved(jets, charge=lambda _: 0)
    parts = (moved(neutral, pt=lambda pt, share=share: share * pt) for share in (0.3, 0.7))
    split = [
        one | {"constituents": one["constituents"] + two["constituents"]}
        for one, two in zip(*parts, strict=True)
    ]
    safe = ["lha", "width", "mass_angularity", "f_core2", "r_em", "tau1", "tau2", "tau3"]
    np.testing.assert_allclose(table(split)[safe], table(neutral)[safe], rtol=1e-5, atol=1e-6)


def test_extreme_jets_match_the_reference(rng):
    def extreme():
        spread, axis = 10 ** rng.uniform(-4, -0.3), (rng.uniform(-4.5, 4.5), math.pi)
        members = [
            member(10 ** rng.uniform(-2, 3), *(axis + rng.normal(0, spread, 2)), charge, 0.0)
            for charge in rng.integers(-1, 2, rng.integers(2, 9)).tolist()
        ]
        return jet([each | {"phi": wrap(each["phi"])} for each in members], *axis)

    jets = [extreme() for _ in range(30)]
    for each, row in zip(jets, table(jets).to_dict("records"), strict=True):
        expected = scalar_reference.observables(each)
        for mass in ("m_jet", "m_tracks"):  # Differences of squared energies near 10^9 GeV^2.
            assert row.pop(mass) == pytest.approx(expected.pop(mass), rel=1e-5, abs=2e-3)
        assert row == pytest.approx(expected, rel=1e-5, abs=1e-6)
    point = member(rng.uniform(1, 9), 0.013, 0.017, charge=1)
    assert_matches_reference([jet([point] * size) for size in range(6)])


def test_matching_agrees_with_a_plain_search(rng):
    def directions():
        sizes = rng.integers(0, 5, 40)
        places = rng.uniform((-1, -math.pi), (1, math.pi), (sizes.sum(), 2))
        return ak.unflatten(ak.zip({"eta": places[:, 0], "phi": places[:, 1]}), sizes)

    objects, targets = directions(), directions()
    near, opposite, first = [], [], 0
    for own, others in zip(objects.tolist(), targets.tolist(), strict=True):
        for one in own:
            angles = {first + n: abs(wrap(one["phi"] - t["phi"])) for n, t in enumerate(others)}
            apart = {
                n: math.hypot(one["eta"] - others[n - first]["eta"], angles[n]) for n in angles
            }
            near.append(min((n for n in apart if apart[n] < 1.5), key=apart.get, default=-1))
            opposite.append(max((n for n in apart if apart[n] > 1.5), key=angles.get, default=-1))
        first += len(others)
    assert nearest(objects, targets, 1.5).tolist() == near
    assert most_opposite(objects, targets, 1.5).tolist() == opposite


def test_an_identity_depends_on_all_of_its_event_and_on_no_other(rng):
    sizes = rng.integers(1, 5, 300)
    values = rng.normal(size=sizes.sum()).astype(np.float32)
    lists, numbers, order = ak.unflatten(values, sizes), np.arange(300) % 7, rng.permutation(300)
    identity = hash_events(numbers, lists)
    assert hash_events(numbers[order], lists[order]).tolist() == identity[order].tolist()
    assert hash_events(numbers[99:], lists[99:]).tolist() == identity[99:].tolist()
    nudged = ak.unflatten(np.nextafter(values, np.float32(9)), sizes)
    assert len({*identity, *hash_events(numbers, nudged), *hash_events(numbers + 1, lists)}) == 900


def test_consecutive_event_numbers_split_evenly_and_independently(rng):
    numbers = np.indices((30, 30, 30)).reshape(3, -1) + rng.integers(1000)
    identity = hash_numbers(*numbers)
    assert len(set(identity)) == 30**3
    position = split_position(identity)
    assert stats.kstest(position, "uniform").pvalue > 1e-4
    groups = [(position * 4).astype(int), *(draw_group(identity, 4, each) for each in Purpose)]
    cells = np.bincount(np.ravel_multi_index(groups, [4] * len(groups)))
    assert stats.chisquare(cells).pvalue > 1e-4


def test_tau_masses_agree_with_vector_and_keep_their_symmetries(rng):
    pt, phi = rng.uniform(20, 2000, (3, 200)), rng.uniform(-math.pi, math.pi, (3, 200))
    eta, mass = rng.uniform(-2.3, 2.3, (2, 200)), rng.uniform(0, 1.5, (2, 200))

    def masses(angle=0.0, legs=(1, 2)):
        fields = {"pt": pt, "eta": eta, "phi": phi + angle, "m": mass}
        rows = {f"{name}{leg}": fields[name][n] for name in fields for n, leg in enumerate(legs)}
        rows |= {"met_x": pt[2] * np.cos(phi[2] + angle), "met_y": pt[2] * np.sin(phi[2] + angle)}
        return {name: kernel(rows) for name, kernel in (MASSES[1] | MASSES[2]).items()}

    one, two = (
        vector.array({"pt": pt[n], "eta": eta[n], "phi": phi[n], "M": mass[n]}) for n in (0, 1)
    )
    met = vector.array({"pt": pt[2], "eta": 0 * pt[2], "phi": phi[2], "M": 0 * pt[2]})
    squares = [2 * pt[n] * pt[n - 1] * (1 - np.cos(phi[n] - phi[n - 1])) for n in range(3)]
    expected = {"mvis": (one + two).mass, "mvismet": (one + two + met).mass}
    expected |= {"mt": np.sqrt(squares[0]), "mttot": np.sqrt(sum(squares))}
    for name, values in expected.items():
        variants = [masses(), masses(rng.uniform(0, 6)), *[masses(legs=(2, 1))] * (name != "mt")]
        for found in variants:
            np.testing.assert_allclose(found[name], values, rtol=1e-6, atol=1e-3)
    assert (masses()["mvis"] <= masses()["mvismet"]).all()
