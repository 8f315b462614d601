import json

import awkward as ak
import numpy as np
import pytest
from pydantic import ValidationError
from scipy import integrate, stats

from rarefind.analyses.d_radiative.samples import COLLIDER, SAMPLES
from rarefind.processors.bes3.decays import TAG_MODES, Decay
from rarefind.processors.bes3.vectors import norm
from rarefind.processors.files import inspect, read_file
from rarefind.processors.tasks import InlineExecutor
from rarefind.simulation.bes3 import beams, leptonic
from rarefind.simulation.bes3.channels import GENERIC, TAGS, Channel
from rarefind.simulation.bes3.decays import DecaySource
from rarefind.simulation.bes3.form_factors import SINGLE_POLE, SOFT_POLE, FormFactors
from rarefind.simulation.bes3.generator import generate
from rarefind.simulation.bes3.kinematics import boost, on_shell
from rarefind.simulation.bes3.particles import Particles
from rarefind.simulation.bes3.pythia import Decayer
from rarefind.simulation.bes3.radiation import radiate
from rarefind.simulation.bes3.recipes import CharmSample
from rarefind.simulation.campaign import Campaign
from rarefind.workflow.executors import Execution
from rarefind.workflow.simulate import Order, simulate

D_MASS = 1.86966
LUMINOSITY = 20_300
BY_NAME = {sample.name: sample for sample in SAMPLES["demo"]}


def source(seed=1):
    return DecaySource(Decayer.seeded(seed), SOFT_POLE, np.random.default_rng(seed))


def generated(name, count):
    return generate(BY_NAME[name], COLLIDER, count, source())


def momenta(particles, pdg):
    return particles.momentum[particles.pdg == pdg]


def follows(values, density, low, high):
    grid = np.linspace(low, high, 20_000)
    cumulative = integrate.cumulative_trapezoid(density(grid), grid, initial=0)
    return stats.kstest(values, lambda x: np.interp(x, grid, cumulative / cumulative[-1]))[1] > 1e-3


@pytest.fixture
def rng():
    return np.random.default_rng(2)


@pytest.fixture(scope="module")
def inclusive():
    return generated("charged_pairs", 30_000)


@pytest.mark.parametrize("name", ["signal", "charged_pairs", "neutral_pairs", "continuum"])
def test_events_conserve_charge_and_carry_the_beams_momentum(name):
    particles = generated(name, 1500).particles
    px, py, pz, energy = (np.bincount(particles.owner, axis) for axis in particles.momentum.T)
    assert not np.bincount(particles.owner, particles.charge).any()
    # Initial-state photons below 1 MeV are left out.
    assert np.allclose([px - 0.011 * 3.773, py, pz], 0, atol=0.0012)
    assert energy.mean() == pytest.approx(3.773, abs=5e-4)
    assert energy.std() == pytest.approx(0.00135, rel=0.08)


def test_mesons_follow_sine_squared_and_lose_energy_to_radiation(rng):
    first, second, photons = beams.meson_pairs(COLLIDER, 411, 50_000, rng)
    assert follows(first[:, 2] / norm(first), lambda cosine: 1 - cosine**2, -1, 1)
    assert np.allclose(second[:, 3] ** 2 - norm(second) ** 2, D_MASS**2)
    # Far below the resonance's width, the spectrum is the radiator's: P(k < K) ~ K^beta.
    below = [1 - (photons.momentum[:, 3] > edge).sum() / 50_000 for edge in (0.001, 0.003)]
    assert np.log(below[1] / below[0]) / np.log(3) == pytest.approx(0.078, rel=0.1)
    assert np.median(abs(photons.momentum[:, 2]) / photons.momentum[:, 3]) > 0.99


@pytest.mark.parametrize(
    ("model", "squared"),
    [
        (SINGLE_POLE, lambda energy: energy**-2),
        (SOFT_POLE, lambda energy: (energy + 0.1) ** 2 / energy**4),
        (
            FormFactors(label="", table=[(e, 1, e) for e in np.linspace(0.01, 0.94, 94)]),
            lambda energy: 1 + energy**2,
        ),
    ],
)
def test_the_signal_photon_follows_the_papers_rate(model, squared, rng):
    energy = momenta(leptonic.radiative(model, 50_000, rng), 22)[:, 3]
    assert energy.min() >= 0.01
    assert follows(energy, lambda e: squared(e) * e**3 * (1 - 2 * e / D_MASS), 0.01, D_MASS / 2)


@pytest.mark.parametrize(("axial", "harder"), [(1, -11), (-1, 12)])
def test_the_form_factors_relative_sign_decides_which_lepton_is_harder(axial, harder, rng):
    model = FormFactors(label="", table=[(0.01, 1, axial), (1, 1, axial)])
    decays = leptonic.radiative(model, 20_000, rng)
    photon, lepton = (2 * momenta(decays, pdg)[:, 3] / D_MASS for pdg in (22, harder))
    assert follows((lepton + photon - 1) / photon, np.square, 0, 1)


@pytest.mark.parametrize(
    ("meson", "mass", "pole", "alpha"), [(111, 0.13498, 2.010, 0.281), (130, 0.49761, 2.112, 0.303)]
)
def test_semileptonic_decays_follow_the_modified_pole(meson, mass, pole, alpha, rng):
    def rate(energy):
        reduced = (D_MASS**2 + mass**2 - 2 * D_MASS * energy) / pole**2
        return (energy**2 - mass**2) ** 1.5 / ((1 - reduced) * (1 - alpha * reduced)) ** 2

    decays = leptonic.semileptonic(meson, 50_000, rng)
    hadron, positron, neutrino = (momenta(decays, pdg) for pdg in (meson, -11, 12))
    assert follows(hadron[:, 3], rate, mass, (D_MASS**2 + mass**2) / (2 * D_MASS))
    cosine = (positron[:, 3] - neutrino[:, 3]) / norm(hadron)
    assert follows(cosine, lambda cosine: 1 - cosine**2, -1, 1)


def test_final_state_radiation_has_the_soft_photon_rate(rng):
    count, energy = 50_000, D_MASS / 2
    pair = (
        Particles.at_origin(pdg, np.tile([0, 0, sign * energy, energy], (count, 1)))
        for pdg, sign in ((-11, 1), (12, -1))
    )
    photons = momenta(radiate(Particles.join(pair), D_MASS, rng), 22)
    soft = (photons[:, 3] > 0.002) & (photons[:, 3] < 0.02)
    expected = 2 / (137.036 * np.pi) * (np.log(2 * energy / 0.000511) - 1) * np.log(10)
    assert soft.sum() / count == pytest.approx(expected, rel=0.05)
    assert np.median(photons[:, 2] / photons[:, 3]) > np.cos(np.radians(5))


def test_k_shorts_fly_for_their_lifetime():
    momentum = on_shell(np.tile([0.0, 0.6, 0], (5000, 1)), 0.497611)
    products = source().finish(Particles.at_origin(310, momentum))
    plus = products[products.pdg == 211]
    assert len(plus) / 5000 == pytest.approx(0.692, abs=0.02)
    assert plus.vertex[:, 1].mean() == pytest.approx(2.684 * 0.6 / 0.4976, rel=0.05)


def test_the_true_tags_are_as_many_as_the_papers_yields_imply(inclusive):
    yields = np.array([5552.8, 656.5, 1723.7, 1442.4, 790.2, 481.4]) * 1e3
    efficiencies = np.array([51.10, 51.42, 24.40, 26.45, 29.59, 40.91]) / 100
    found = np.bincount(np.append(inclusive.plus, inclusive.minus))[: len(TAG_MODES)]
    scaled = found * inclusive.xsec * LUMINOSITY / len(inclusive.plus)
    assert scaled == pytest.approx(yields / efficiencies, rel=0.13)


def test_the_backgrounds_hold_every_charged_pair_exactly_once(inclusive):
    """Compare the forced samples' sum with inclusive events, by both mesons' kind of decay."""

    def by_kind(events):
        kinds = [np.maximum(each, Decay.K_K_PI) for each in (events.plus, events.minus)]
        counts = np.histogram2d(*kinds, bins=[[5, 6, 8, 10, 11]] * 2)[0]
        weight = events.xsec / len(events.plus)
        return np.array([counts * weight, (counts + 1) * weight**2])

    processes = ("pi0_e_nu", "kl_e_nu", "ks_e_nu", "other_dplus")
    names = [name for name, each in BY_NAME.items() if each.metadata["process"] in processes]
    forced, forced_variance = sum(by_kind(generated(name, 4000)) for name in names)
    direct, variance = by_kind(inclusive)
    assert forced.sum() == pytest.approx(2830, rel=0.005)
    assert (abs(forced - direct) < 3.5 * np.sqrt(variance + forced_variance)).all()


def test_the_tag_is_alike_in_signal_and_background():
    def tag_side(name):
        events = generated(name, 4000)
        tagged = np.isin(events.minus, TAG_MODES)
        particles = events.particles
        pions = particles[(particles.pdg == -211) & tagged[particles.owner]]
        at_rest = boost(pions.momentum, np.tile([-0.011, 0, 0, 1], (len(pions), 1)))
        return np.bincount(events.minus[tagged]), norm(at_rest)

    (modes, pions), (other_modes, other_pions) = map(tag_side, ("signal", "pi0_e_nu"))
    assert modes.sum() == pytest.approx(4000 * 0.87 / 2, rel=0.06)
    assert stats.chi2_contingency([modes, other_modes]).pvalue > 1e-3
    assert stats.ks_2samp(pions, other_pions).pvalue > 1e-3


@pytest.mark.parametrize(
    "recipe",
    [
        {"first": TAGS, "second": GENERIC},
        {"first": TAGS, "second": TAGS, "prongs": "one"},
        {"first": TAGS, "second": (Channel.KL_E_NU, Channel.KL_E_NU)},
        {"first": TAGS, "second": (Channel.KL_E_NU,), "pair": "neutral"},
    ],
)
def test_recipes_without_an_exact_cross_section_are_refused(recipe):
    with pytest.raises(ValidationError):
        CharmSample(name="sample", events=1, **recipe)


def test_a_campaign_resumes_with_the_same_events_and_keeps_totals(tmp_path):
    sample = BY_NAME["kl_e_nu"].model_copy(update={"events": 500})
    campaign = Campaign([sample], COLLIDER, tmp_path, batch_size=200)
    campaign.run(InlineExecutor(), in_flight=1)
    paths = [campaign.path(batch) for batch in campaign.batches()]
    files = [inspect(str(path), None) for path in paths]
    before = [read_file(file) for file in files]
    assert [file.header.sum_weights for file in files] == [200, 200, 100]
    assert all(0 < file.entries < file.header.events for file in files)
    assert not set(before[0]["identity"]) & set(before[1]["identity"])
    tags = 0.0938 + 0.01562 + 0.0625 + 0.0736 + 0.0310 + 0.00968
    xsec = campaign.datasets()["kl_e_nu"]["metadata"]["xsec"]
    assert xsec == pytest.approx(2830 * 2 * tags * 0.0872 / 2)

    paths[1].unlink()
    assert [batch.index for batch in campaign.pending()] == [1]
    campaign.run(InlineExecutor(), in_flight=1)
    again = read_file(inspect(str(paths[1]), None))
    assert all(ak.array_equal(again[name], column) for name, column in before[1].items())


def test_a_users_table_shapes_the_signal(tmp_path):
    table = tmp_path / "hard.csv"
    table.write_text("energy, f_v, f_a\n0.01, 0, 0\n0.8, 0, 0\n0.94, 1, 1\n")
    order = Order("d-radiative", tmp_path / "out", events=200, form_factors=table)
    listing = simulate(order, Execution("iterative"))
    [(name, dataset)] = json.loads(listing.read_text()).items()
    assert (name, dataset["metadata"]["form_factors"]) == ("signal", "table: hard.csv")
    energy = read_file(inspect(str(listing.parent / dataset["files"][0]), None))["showers_energy"]
    assert ak.mean(ak.any(energy > 0.7, axis=1)) > 0.8


@pytest.mark.parametrize(
    ("content", "options", "words"),
    [
        (None, (), "cannot be read"),
        ("E,FV,FA\n", (), "energy,f_v,f_a"),
        ("energy,f_v,f_a\n", (), "cover 0.01 to 0.934"),
        ("energy,f_v,f_a\n10,1,1\n940,1,1\n", (), "in GeV"),
        ("energy,f_v,f_a\n0.01,1,1\n0.5,1,1\n", (), "cover 0.01 to 0.934"),
        ("energy,f_v,f_a\n0.01,1,1\n1,1,1\n0.95,1,1\n", (), "must rise"),
        ("energy,f_v,f_a\n0.01,nan,1\n1,1,1\n", (), "Line 2 has a cell that is not a finite"),
        ("energy,f_v,f_a\n0.01,0,0\n1,0,0\n", (), "zero everywhere"),
        ("", ("--samples", "kl_e_nu"), "which kl_e_nu lacks"),
        ("", ("--samples", "signal,kl_e_nu"), "name one in --samples"),
    ],
)
def test_a_wrong_table_is_refused(content, options, words, refusal, tmp_path):
    table = tmp_path / "table.csv"
    if content is not None:
        table.write_text(content)
    arguments = ("--form-factors", table, *options, "--out", tmp_path / "out")
    assert words in refusal("simulate", "d-radiative", *arguments)


def test_options_for_proton_collisions_are_refused(refusal, tmp_path):
    assert "not to BESIII" in refusal(
        "simulate", "d-radiative", "--keep-delphes", "--out", tmp_path
    )
