import awkward as ak
import numpy as np
import pytest
from scipy import integrate, stats

from rarefind.analyses.d_radiative.samples import COLLIDER, SAMPLES
from rarefind.processors.bes3.double_tag import DoubleTag
from rarefind.processors.bes3.efficiency import generated_tags, is_true_tag
from rarefind.processors.files import inspect, read_file
from rarefind.processors.jagged import flat
from rarefind.processors.records import to_records
from rarefind.simulation.bes3.batch import may_hold_double_tag, simulate_batch
from rarefind.simulation.bes3.crystals import crystals
from rarefind.simulation.bes3.decays import DecaySource
from rarefind.simulation.bes3.detector import detect
from rarefind.simulation.bes3.flights import fly
from rarefind.simulation.bes3.form_factors import SOFT_POLE
from rarefind.simulation.bes3.kinematics import on_shell
from rarefind.simulation.bes3.particles import Particles, mass_of
from rarefind.simulation.bes3.pythia import Decayer
from rarefind.simulation.bes3.recipes import CharmBatch, Detector
from rarefind.simulation.bes3.tracks import helix_through
from rarefind.simulation.bes3.transport import Fate

QUIET = Detector(background_photons=0)
BARREL, END_CAP, ACROSS = (-0.8, 0.8), (0.86, 0.92), (-0.05, 0.05)
MBC = (1.863, 1.877)


def source():
    return DecaySource(Decayer.seeded(1), SOFT_POLE, np.random.default_rng(1))


def gun(pdg, momentum, cosines=BARREL, count=3000, turned=0.0):
    rng = np.random.default_rng(2)
    cosine, phi = rng.uniform(*cosines, count), rng.uniform(0, 2 * np.pi, count) + turned
    sine = np.sqrt(1 - cosine**2)
    direction = np.column_stack([sine * np.cos(phi), sine * np.sin(phi), cosine])
    return Particles.at_origin(pdg, on_shell(direction * np.c_[momentum], mass_of(pdg)))


def seen(particles, detector=QUIET):
    return to_records(detect(particles, particles.owner.max() + 1, detector, source()))


def leading(objects):
    return objects[ak.num(objects) > 0][:, 0]


def width(values):
    low, high = np.quantile(np.asarray(values), [0.16, 0.84])
    return (high - low) / 2


def reconstructed(name, events):
    [sample] = [each for each in SAMPLES["demo"] if each.name == name]
    batch = CharmBatch(sample=sample, collider=COLLIDER, index=0, events=events, run_seed=0)
    columns, _ = simulate_batch(batch)
    return columns, DoubleTag().rows(to_records(columns))


@pytest.fixture(scope="module")
def signal():
    return reconstructed("signal", 30_000)


@pytest.mark.parametrize("pdg", [13, -13])
def test_paths_and_helices_solve_the_equation_of_motion(pdg):
    charge, vertex, momentum = -np.sign(pdg), [6.0, -3, 2], np.array([0.3, 0.2, -0.25])

    def motion(_, state):
        return [*state[3:], *np.cross(state[3:], [0, 0, -1]) * charge * 0.00299792]

    start = [*vertex, *momentum]
    path = integrate.solve_ivp(motion, (0, -30), start, dense_output=True, rtol=1e-10).sol
    states = path(np.linspace(0, -30, 30_000)).T
    x, y, z, px, py, _ = states[np.argmin(np.hypot(states[:, 0], states[:, 1]))]
    [(drho, phi0, kappa, dz, tanl)] = helix_through(np.array([vertex]), momentum[None], charge)
    assert [drho * np.cos(phi0), drho * np.sin(phi0), dz] == pytest.approx([x, y, z], abs=1e-3)
    assert np.array([-np.sin(phi0), np.cos(phi0), tanl]) * charge / kappa == pytest.approx(
        [px, py, momentum[2]], abs=1e-4
    )

    def at_front(_, state):
        return np.hypot(*state[:2]) - 94.2

    arrival = integrate.solve_ivp(motion, (0, 400), start, events=at_front, rtol=1e-10)
    muons = Particles(
        np.arange(200),
        np.full(200, pdg),
        on_shell(np.tile(momentum, (200, 1)), mass_of(13)),
        np.tile([*vertex, 0], (200, 1)),
    )
    tracks = leading(seen(muons).tracks)
    extrapolated = [np.median(tracks[f"emc_{axis}"]) for axis in "xyz"]
    assert extrapolated == pytest.approx(arrival.y_events[0][0, :3], abs=0.1)
    # The particle itself loses energy in the TOF, and so bends a little more.
    assert fly(muons, QUIET, source())[1].end[0, :3] == pytest.approx(extrapolated, abs=0.3)


def test_tracks_have_the_papers_resolution_and_honest_errors():
    tracks = leading(seen(gun(-13, 1.0, ACROSS, 8000)).tracks)
    momentum = np.hypot(1, tracks.tanl) / tracks.kappa
    assert np.median(tracks.kappa_error) == pytest.approx(0.005, rel=0.05)
    assert np.median(momentum) == pytest.approx(1, abs=3e-4)
    # A tail of poor fits widens the central 68% by an eighth.
    assert 0.005 < width(momentum) < 0.006
    for name in ("drho", "dz"):
        assert 1 < width(tracks[name] / tracks[f"{name}_error"]) < 1.2
    correlation = np.corrcoef(tracks.drho, momentum)[0, 1]
    assert correlation == pytest.approx(-np.median(tracks.drho_kappa_corr), abs=0.06)


def test_dedx_and_flight_time_have_the_papers_resolutions():
    electrons = leading(seen(gun(11, 1.5)).tracks)
    assert width(electrons.dedx_chi_e) == pytest.approx(1, rel=0.06)
    fast = leading(seen(gun(211, 1.5, ACROSS)).tracks)
    timed = fast[fast.has_tof > 0]
    assert width(85 / 29.979 / timed.tof_beta) == pytest.approx(0.068, rel=0.1)
    assert np.median(timed.tof_beta) == pytest.approx(1.5 / np.hypot(1.5, 0.1396), abs=0.003)
    # The minimum of ionisation is 0.69 of the plateau, which fixes the size of one sigma.
    minimum_ionising = leading(seen(gun(211, 0.5)).tracks)
    assert 1 + 0.06 * np.median(minimum_ionising.dedx_chi_e) == pytest.approx(0.69, abs=0.03)


@pytest.mark.parametrize(("pdg", "own", "other"), [(211, "pi", "k"), (321, "k", "pi")])
def test_hadrons_fit_their_own_hypothesis(pdg, own, other):
    tracks = leading(seen(gun(pdg, 0.6)).tracks)
    undecayed = abs(np.hypot(1, tracks.tanl) / tracks.kappa - 0.6) < 0.02
    tracks = tracks[(tracks.has_tof > 0) & undecayed]
    for detector in ("dedx", "tof"):
        assert np.median(tracks[f"{detector}_chi_{own}"]) == pytest.approx(0, abs=0.1)
        assert width(tracks[f"{detector}_chi_{own}"]) == pytest.approx(1, rel=0.12)
        assert abs(np.median(tracks[f"{detector}_chi_{other}"])) > 3


def test_kaons_decay_in_flight_by_their_lifetime():
    particles, paths = fly(gun(321, 1.0, ACROSS, 10_000), QUIET, source())
    early = (paths.fate == Fate.DECAYS) & (np.hypot(*paths.end[:, :2].T) < 70)
    expected = 1 - np.exp(-70 / (371.1 / 0.4937))
    assert early[particles.pdg == 321].mean() == pytest.approx(expected, rel=0.1)
    assert (particles.pdg == -13).sum() > 0.6 * expected * 10_000


def test_the_inner_wall_makes_electrons_radiate_and_photons_convert():
    particles, _ = fly(gun(11, 1.0, ACROSS, 20_000), QUIET, source())
    radiated = particles.momentum[particles.pdg == 22, 3].sum() / 20_000
    assert radiated == pytest.approx(1 - np.exp(-0.0145), rel=0.15)
    particles, _ = fly(gun(22, 1.0, ACROSS, 20_000), QUIET, source())
    assert (particles.pdg == 11).sum() / 20_000 == pytest.approx(7 / 9 * 0.0145, rel=0.2)


def test_blocks_hold_the_nearest_crystals():
    front, block, _ = crystals()
    assert (block[:, 0] == np.arange(6240)).all()
    distance = np.linalg.norm(front[block] - front[:, None], axis=2)
    assert distance[:, :9][block[:, :9] >= 0].max() < 13
    assert (block[480 + 2 * 120 : 5760 - 2 * 120] >= 0).all()


@pytest.mark.parametrize(("cosines", "resolution"), [(BARREL, 0.025), (END_CAP, 0.05)])
def test_photons_have_the_papers_resolution(cosines, resolution):
    photons = gun(22, 1.0, cosines)
    showers = seen(photons).showers
    first = leading(showers)
    assert np.median(first.energy) == pytest.approx(1, abs=0.012)
    assert width(first.energy) == pytest.approx(resolution, rel=0.12)
    position = np.column_stack([np.asarray(first[axis]) for axis in "xyz"])
    direction = photons.momentum[np.asarray(ak.num(showers) > 0), :3]
    assert np.median(np.linalg.norm(np.cross(position, direction), axis=1)) < 1


def test_photons_merge_split_and_get_lost():
    def hard_showers(angle):
        pair = [gun(22, 0.5, ACROSS, 500, turned) for turned in (0, np.radians(angle))]
        return ak.mean(ak.sum(seen(Particles.join(pair)).showers.energy > 0.2, axis=1))

    assert hard_showers(2) < 1.05
    assert hard_showers(10) > 1.95
    assert 0.01 < ak.mean(ak.num(seen(gun(22, 1.0)).showers) > 1) < 0.15
    for cosines in ((0.96, 1), (0.831, 0.835)):
        assert np.median(ak.sum(seen(gun(22, 0.3, cosines, 500)).showers.energy, axis=1)) < 0.1


def test_k_longs_interact_by_chance_and_look_broader_than_photons():
    showers = seen(gun(130, 0.7)).showers
    first = leading(showers[showers.energy > 0.025])
    assert 1 - np.exp(-28 / 38) < len(first) / 3000 < 0.7
    photons = leading(seen(gun(22, 0.2)).showers)
    assert np.median(first.second_moment) > 1.5 * np.median(photons.second_moment)


def test_muons_leave_a_minimum_ionising_shower_at_their_track():
    events = seen(gun(13, 1.0))
    matched = events.tracks.shower[events.tracks.shower >= 0]
    assert ak.sum(ak.num(matched)) > 0.97 * ak.sum(ak.num(events.tracks))
    assert np.median(ak.flatten(events.showers[matched].energy)) == pytest.approx(0.16, rel=0.1)


def test_beam_background_is_soft_and_mostly_out_of_time():
    showers = ak.flatten(seen(gun(12, 1.0), Detector()).showers)
    assert 1 < len(showers) / 3000 < 3
    assert np.median(showers.energy) < 0.025
    assert ak.mean((showers.time >= 0) & (showers.time <= 14)) == pytest.approx(14.5 / 35, abs=0.04)


def test_photon_showers_and_track_errors_resemble_those_of_a_dst(reference_data):
    events = to_records(read_file(inspect(str(reference_data / "bes3-rhopi.dst"), None)))
    showers = ak.flatten(events.showers)
    real = showers[showers.energy > 0.6]
    ours = leading(seen(gun(22, np.resize(np.asarray(real.energy), 3000))).showers)
    for name in ("e_seed", "second_moment", "lateral_moment", "a20_moment", "a42_moment"):
        assert stats.ks_2samp(real[name], ours[name]).pvalue > 0.05
    assert stats.ks_2samp(real.e3x3 / real.e5x5, ours.e3x3 / ours.e5x5).pvalue > 0.05
    assert np.median(ours.hits) == pytest.approx(np.median(real.hits), rel=0.2)

    real = ak.flatten(events.tracks)
    momentum = np.column_stack([np.ones(len(real)), np.zeros(len(real)), np.asarray(real.tanl)])
    momentum = on_shell(momentum / np.c_[abs(np.asarray(real.kappa))], mass_of(13))
    ours = ak.firsts(seen(Particles.at_origin(13, momentum)).tracks)
    for name in ("drho_error", "phi0_error", "kappa_error", "dz_error", "tanl_error"):
        assert np.median(ak.drop_none(ours[name] / real[name])) == pytest.approx(1, abs=0.25)


def test_tag_efficiencies_are_the_papers(signal):
    paper = np.array([51.10, 51.42, 24.40, 26.45, 29.59, 40.91]) / 100
    rows = signal[1]
    mbc = flat(rows.tags.mbc)
    found = np.bincount(flat(rows.tags.mode), is_true_tag(rows) & (mbc > MBC[0]) & (mbc < MBC[1]))
    assert found / generated_tags(rows, np.ones(len(rows))) == pytest.approx(paper, rel=0.15)


def test_most_tags_keep_their_signal(signal):
    rows = signal[1]
    single, double = flat(rows.tags.mbc)[is_true_tag(rows)], flat(rows.candidate.mbc)
    single, double = (((mbc > MBC[0]) & (mbc < MBC[1])).sum() for mbc in (single, double))
    assert 0.5 < double / single < 0.75


def test_the_filter_drops_no_candidate(signal):
    columns, rows = signal
    kept = may_hold_double_tag(columns)
    assert kept.mean() < 0.7
    assert kept[np.asarray(ak.num(rows.candidate) > 0)].all()
