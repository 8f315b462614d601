"""The reconstruction, on events built by hand with scalar trajectories and vector's boosts."""

from itertools import permutations

import awkward as ak
import dask
import numpy as np
import pytest
import vector
from coffea.dataset_tools import apply_to_fileset
from coffea.nanoevents import BaseSchema
from coffea.processor import IterativeExecutor, Runner
from scipy.optimize import brentq, least_squares, minimize

from rarefind.analyses.d_radiative.inputs import event_inputs, tag_inputs
from rarefind.analyses.d_radiative.settings import Inputs
from rarefind.processors import skim
from rarefind.processors.bes3 import helix
from rarefind.processors.bes3.decays import TAG_MODES, Decay
from rarefind.processors.bes3.double_tag import DoubleTag
from rarefind.processors.bes3.features import PARTICLE_FEATURES, Role
from rarefind.processors.bes3.photons import fit_mass
from rarefind.processors.bes3.tracks import flight_significance
from rarefind.processors.errors import InputError
from rarefind.processors.records import HELIX_FIELDS, SHOWER_FIELDS, TRACK_FIELDS, to_records

BEAM, D_MASS, POINT = 1.8865, 1.86966, np.array([0.2, -0.15, 0.3])
MASSES = {"pi": 0.13957039, "k": 0.493677, "e": 0.000511, "ks": 0.497611, "pi0": 0.1349768}
MASSES |= {"gamma": 0, "nu": 0}
ERRORS = np.array([0.015, 0.002, 0.005, 0.14, 0.004])
D_MINUS = {
    Decay.K_PI_PI: [("k", 1), ("pi", -1), ("pi", -1)],
    Decay.KS_PI: [("ks", 0), ("pi", -1)],
    Decay.K_PI_PI_PI0: [("k", 1), ("pi", -1), ("pi", -1), ("pi0", 0)],
    Decay.KS_PI_PI0: [("ks", 0), ("pi", -1), ("pi0", 0)],
    Decay.KS_PI_PI_PI: [("ks", 0), ("pi", 1), ("pi", -1), ("pi", -1)],
    Decay.K_K_PI: [("k", 1), ("k", -1), ("pi", -1)],
}
SIGNAL = [("e", 1), ("gamma", 0), ("nu", 0)]


def helix_of(momentum, position, charge, pivot=(0, 0, 0)):
    """Follow the trajectory, in the complex plane, to where it passes the pivot at a right angle.

    pybes3's own change of pivot is no reference: it bends both charges the same way.
    """
    x, y, z = np.subtract(position, pivot)
    across = complex(*momentum[:2])
    rate = charge / 333.5640951981521

    def state(time):
        turned = across * np.exp(1j * rate * time)
        return complex(x, y) + (turned - across) / (1j * rate), turned

    time = brentq(lambda time: (state(time)[0] / state(time)[1]).real, -300, 300, xtol=1e-13)
    place, turned = state(time)
    normal = -1j * turned / abs(across)
    drho, phi0 = (place / normal).real, np.angle(normal) % (2 * np.pi)
    tanl = momentum[2] / abs(across)
    return np.array([drho, phi0, charge / abs(across), z + momentum[2] * time, tanl])


def three(momentum):
    return np.array([momentum.x, momentum.y, momentum.z])


def decay(parent, masses, rng):
    """Split off one daughter after another, isotropically."""
    if len(masses) == 1:
        return [parent]
    first, least = masses[0], sum(masses[1:])
    rest = least + (len(masses) > 2) * rng.uniform(0.3, 0.7) * (parent.tau - first - least)
    energy = (parent.tau**2 + first**2 - rest**2) / (2 * parent.tau)
    direction = rng.normal(size=3)
    x, y, z = direction / np.linalg.norm(direction) * np.sqrt(energy**2 - first**2)
    daughter = vector.obj(x=x, y=y, z=z, t=energy).boost_p4(parent)
    return [daughter, *decay(parent - daughter, masses[1:], rng)]


class Event:
    """A perfect detector's view of a D pair whose particles all lie well inside it."""

    def __init__(self, tag, recoil=SIGNAL, *, sign=1, flight=3.0, seed=0):
        self.rng, self.flight = np.random.default_rng(seed), flight
        collision = vector.obj(x=2 * BEAM * np.tan(0.011), y=0, z=0, tau=2 * BEAM).to_xyzt()
        while True:
            self.tracks, self.showers, self.momenta, self.last = [], [], [], {}
            self.visible = True
            mesons = decay(collision, [D_MASS] * 2, self.rng)
            for meson, products in zip(mesons, (D_MINUS[tag], recoil), strict=True):
                self.add_decay(meson, [(kind, sign * charge) for kind, charge in products], POINT)
            if self.visible:
                break

    def add_decay(self, parent, products, origin):
        momenta = decay(parent, [MASSES[kind] for kind, _ in products], self.rng)
        for (kind, charge), momentum in zip(products, momenta, strict=True):
            self.last[kind] = three(momentum)
            if kind == "ks":
                vertex = origin + self.flight * three(momentum) / momentum.mag
                self.add_decay(momentum, [("pi", 1), ("pi", -1)], vertex)
            elif kind == "pi0":
                self.add_decay(momentum, [("gamma", 0)] * 2, origin)
            elif kind != "nu":
                self.visible &= abs(momentum.costheta) < 0.75 and momentum.mag > 0.08
                if charge and self.visible:
                    self.add_track(kind, three(momentum), charge, origin)
                else:
                    self.add_shower(three(momentum))

    def add_track(self, kind, momentum, charge, origin=POINT):
        track = dict.fromkeys(TRACK_FIELDS, 0.0) | {"has_dedx": 1, "shower": -1}
        track |= dict(zip(HELIX_FIELDS, helix_of(momentum, origin, charge), strict=True))
        track |= {f"{name}_error": error for name, error in zip(HELIX_FIELDS, ERRORS, strict=True)}
        track |= {f"dedx_chi_{each}": 5.0 * (each != kind) for each in ("e", "pi", "k")}
        self.momenta.append((momentum, kind))
        self.tracks.append(track | {"kappa_e": track["kappa"], "kappa_k": track["kappa"]})

    def add_shower(self, momentum, **changes):
        energy = np.linalg.norm(momentum)
        place = dict(zip("xyz", POINT + 95 * np.divide(momentum, energy), strict=True))
        own = {"energy": energy, "time": 7, **place, **changes}
        self.showers.append(dict.fromkeys(SHOWER_FIELDS, 0.0) | own)


def columns_of(events):
    count = len(events)
    numbers = {"identity": np.arange(count, dtype=np.uint64), "weight": np.ones(count)}
    beam = dict(zip(("run", "energy", "x", "y", "z"), (1, BEAM, *POINT), strict=True))
    numbers |= {f"beam_{name}": np.full(count, value) for name, value in beam.items()}
    columns = {name: ak.Array(values) for name, values in numbers.items()}
    for name, fields in (("tracks", TRACK_FIELDS), ("showers", SHOWER_FIELDS)):
        for field in fields:
            lists = [[float(item[field]) for item in getattr(each, name)] for each in events]
            columns[f"{name}_{field}"] = ak.enforce_type(lists, "var * float64")
    return columns


def rows_of(*events):
    return DoubleTag(truth=False).rows(to_records(columns_of(events)))


def test_helices_move_their_pivot_along_the_trajectory():
    rng = np.random.default_rng(0)
    for charge in (1, -1) * 5:
        momentum, position, pivot = rng.normal(0, [[0.5], [2], [3]], (3, 3))
        own, expected = (helix_of(momentum, position, charge, at) for at in ((0, 0, 0), pivot))
        np.testing.assert_allclose(helix.about(own[None], pivot[None])[0], expected, atol=1e-9)


def test_the_vertex_fit_matches_a_general_least_squares_fit():
    rng = np.random.default_rng(1)
    vertex, momenta = np.array([4.0, 2.5, -3]), np.array([[0.5, 0.1, -0.2], [0.2, 0.35, -0.3]])
    correlation = np.eye(5)
    correlation[0, 1] = correlation[1, 0] = 0.8
    correlation[3, 4] = correlation[4, 3] = -0.8
    covariance = correlation * np.outer(ERRORS, ERRORS)
    root = np.linalg.cholesky(covariance)

    def predicted(point):
        return np.array([helix_of(point[3:6], point[:3], 1), helix_of(point[6:], point[:3], -1)])

    truth = np.append(vertex, momenta)
    measured = predicted(truth) + rng.normal(size=(2, 5)) @ root.T
    general = least_squares(
        lambda point: np.linalg.solve(root, (predicted(point) - measured).T).ravel(), truth
    )
    guess = helix.crossings(measured[:1], measured[1:])
    found, error, chi2, fitted = helix.fit_vertices(
        measured[None], np.tile(covariance, (1, 2, 1, 1)), guess
    )
    np.testing.assert_allclose(found[0], general.x[:3], atol=1e-4)
    np.testing.assert_allclose(fitted[0], predicted(general.x), atol=1e-4)
    np.testing.assert_allclose(chi2[0], 2 * general.cost, rtol=1e-3)
    expected_error = np.linalg.inv(general.jac.T @ general.jac)[:3, :3]
    np.testing.assert_allclose(error[0], expected_error, rtol=0.01, atol=1e-6)


def test_the_flight_significance_of_prompt_pairs_is_a_unit_gaussian():
    rng, error = np.random.default_rng(2), np.diag([0.04, 0.01, 1.0]) ** 2
    flights = rng.multivariate_normal(np.zeros(3), error, 20_000)
    found = flight_significance(
        flights, np.tile(error, (20_000, 1, 1)), np.tile([0.6, 0, 0.8], (20_000, 1))
    )
    assert found.std() == pytest.approx(1, abs=0.02)


def test_the_pi0_fit_matches_a_general_constrained_fit():
    energy, angle = np.array([0.5, 0.1]), np.array([0.0, 0.55])
    relative, angular = np.array([0.034, 0.073]), np.array([0.009, 0.02])

    def photons(pulls):
        turned = angle + angular * pulls[2:]
        directions = np.column_stack([np.cos(turned), np.sin(turned), [0, 0], [1, 1]])
        return energy * np.exp(relative * pulls[:2]) @ directions

    on_shell = {
        "type": "eq",
        "fun": lambda x: photons(x) ** 2 @ [-1, -1, -1, 1] - MASSES["pi0"] ** 2,
    }
    general = minimize(lambda x: x @ x, np.zeros(4), constraints=on_shell, tol=1e-14)
    direction = np.column_stack([np.cos(angle), np.sin(angle), [0, 0]])
    momentum, chi2 = fit_mass(energy[None], direction[None], relative[None], angular[None])
    np.testing.assert_allclose(momentum[0], photons(general.x)[:3], atol=1e-5)
    assert chi2[0] == pytest.approx(general.fun, rel=1e-4)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("mode", TAG_MODES)
def test_perfect_events_give_the_true_tag_and_a_massless_neutrino(mode, sign):
    events = [Event(mode, sign=sign, seed=seed) for seed in range(3)]
    rows = rows_of(*events)
    found = ak.flatten(rows.candidate)
    assert found.mode.tolist() == [mode] * 3
    assert found.charge.tolist() == [-sign] * 3
    np.testing.assert_allclose([found.delta_e, found.mbc - D_MASS, found.umiss], 0, atol=2e-5)
    assert ak.num(rows.particles).tolist() == [len(e.tracks) + len(e.showers) for e in events]
    assert ak.all(rows.particles.role != Role.SPARE.value)


def test_pi0_e_nu_has_a_massless_neutrino_only_with_both_photons():
    recoil = [("e", 1), ("pi0", 0), ("nu", 0)]
    found = ak.flatten(
        rows_of(*(Event(Decay.KS_PI_PI0, recoil, seed=s) for s in range(30))).candidate
    )
    assert len(found) > 5
    np.testing.assert_allclose([found.umiss_pi0, found.pi0_offset_photon], 0, atol=2e-5)
    assert ak.all(found.umiss > 0)


def test_radiation_is_added_back_within_five_degrees():
    def radiating(degrees):
        event = Event(Decay.K_PI_PI, seed=3)
        positron = vector.obj(**dict(zip("xyz", event.last["e"], strict=True)))
        event.tracks.pop()
        event.add_track("e", three(positron) * (1 - 0.05 / positron.mag), 1)
        turned = vector.obj(
            rho=positron.rho, phi=positron.phi, theta=positron.theta + np.radians(degrees)
        )
        event.add_shower(0.05 * three(turned) / turned.mag)
        return event

    near, far = ak.flatten(rows_of(radiating(4.9), radiating(5.1)).candidate)
    assert (near.extra_photons, far.extra_photons) == (0, 1)
    assert near.positron_energy - far.positron_energy == pytest.approx(0.05, abs=1e-3)
    assert abs(near.umiss) < 0.005 < abs(far.umiss)


def test_each_cut_removes_the_event_that_breaks_it():
    def changed(change, **options):
        event = Event(Decay.KS_PI, **options)
        change(event)
        return event

    def beside_photon(event):
        event.tracks[0] |= {f"emc_{axis}": event.showers[0][axis] + 3 for axis in "xyz"}

    def little_energy(event):
        event.add_shower(0.3 * event.last["e"])
        event.tracks[-1]["shower"] = 1

    kept = [
        changed(lambda _: None),
        changed(lambda event: event.add_track("pi", [0.1, 0.1, 0], 1, (0, 0, 12))),
    ]
    lost = [
        changed(lambda _: None, flight=0),
        changed(lambda _: None, recoil=[("e", -1), *SIGNAL[1:]]),
        changed(lambda _: None, recoil=[("pi", 1), *SIGNAL[1:]]),
        changed(lambda event: event.add_track("pi", [0.1, 0.1, 0], 1)),
        changed(lambda event: event.showers[0].update(time=15)),
        changed(lambda event: event.tracks[2].update(dedx_chi_pi=6)),
        changed(lambda event: event.tracks[-1].update(has_tof=1, tof_chi_e=3.8)),
        changed(lambda event: event.tracks[-1].update(drho=2)),
        changed(beside_photon),
        changed(little_energy),
    ]
    assert ak.num(rows_of(*kept, *lost).candidate).tolist() == [1] * len(kept) + [0] * len(lost)


def test_the_best_tag_is_that_of_a_plain_loop_over_all_combinations():
    events, expected = [], []
    for seed in range(25):
        event = Event(Decay.K_PI_PI, seed=seed)
        momenta = event.momenta[:2]
        event.tracks.pop(2)
        for scale in event.rng.normal(1, 0.02, 3):
            event.add_track("pi", scale * event.last["pi"], -1)
        momenta = [
            vector.obj(x=x, y=y, z=z, tau=MASSES[kind]).to_xyzt().boostX(beta=-np.sin(0.011))
            for (x, y, z), kind in momenta + event.momenta[-3:]
        ]
        deltas = [(momenta[0] + a + b).t - BEAM for a, b in permutations(momenta[1:], 2)]
        events.append(event)
        expected += [best] if -0.025 < (best := min(deltas, key=abs)) < 0.024 else []
    tags = ak.flatten(rows_of(*events).tags)
    np.testing.assert_allclose(tags.delta_e[tags.mode == 0], expected, atol=1e-6)


def test_the_models_inputs_are_the_26_features_and_need_no_truth():
    rows = rows_of(Event(Decay.K_PI_PI_PI0), Event(Decay.KS_PI))
    assert "truth" not in rows.fields
    everything = event_inputs(rows, Inputs()).particles
    assert (everything.features.shape[1], len(PARTICLE_FEATURES)) == (26, 26)
    assert everything.counts.tolist() == [7, 5]
    merged = event_inputs(rows, Inputs(merge_tag=True)).particles
    assert merged.counts.tolist() == [3, 3]
    momentum = merged.features[2, PARTICLE_FEATURES.index("p")]
    assert momentum == pytest.approx(np.sqrt(BEAM**2 - D_MASS**2), abs=0.005)
    charge = 4 + PARTICLE_FEATURES.index("charge")
    assert tag_inputs(rows).features[:, charge].tolist() == [-1, -1]


def test_a_broken_number_is_refused():
    event = Event(Decay.K_PI_PI)
    event.showers[0]["energy"] = np.nan
    with pytest.raises(InputError, match="showers_energy holds a NaN"):
        rows_of(event)


@pytest.mark.filterwarnings("ignore::Warning:(coffea|dask_awkward|uproot)")
def test_the_processor_runs_under_coffeas_runner_and_apply_to_fileset(tmp_path):
    columns = columns_of([Event(mode) for mode in TAG_MODES])
    (tmp_path / "skim.root").write_bytes(skim.to_bytes(columns, skim.uncut_header(columns, {})))
    fileset = {"signal": {"files": {str(tmp_path / "skim.root"): skim.TREE}}}
    processor = DoubleTag(truth=False)
    expected = processor.rows(to_records(columns))
    runner = Runner(IterativeExecutor(status=False), schema=BaseSchema, chunksize=2)
    [computed] = dask.compute(apply_to_fileset(processor, fileset, BaseSchema), scheduler="sync")
    for rows in (
        ak.concatenate(runner(fileset, processor)["signal"]),
        computed["signal"]["signal"][0],
    ):
        assert rows.candidate.umiss.tolist() == expected.candidate.umiss.tolist()
        assert rows.particles.tolist() == expected.particles.tolist()
