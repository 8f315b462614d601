import dataclasses
import gzip
import hashlib
import json
import re

import awkward as ak
import numpy as np
import pytest
from test_simulation import listed, records
from toy_lhe import event, file_text, run_card, with_particle

from rarefind.processors.errors import InputError
from rarefind.processors.files import read_skim_header
from rarefind.processors.tasks import InlineExecutor
from rarefind.processors.truth import radiative_decays
from rarefind.simulation import cards, lhe, programs
from rarefind.simulation.campaign import Campaign
from rarefind.simulation.recipes import Batch, Collider, Sample
from rarefind.workflow.search import load_search

# The Particle Data Group's branching fractions.
Z_TO_EE, W_TO_TAU, HADRONIC = 0.03363, 0.1086, 0.6479
AT_13_TEV = "2212 2212 6500 6500"
TABLE = "<slha>\nBLOCK MASS\n 32 2000.0\nDECAY 32 60.0\n# BR\n 0.9 2 1 -1\n 0.1 2 15 -15\n</slha>"
POWHEG = "<!--\nfile generated with POWHEG-BOX-V2\n#minnlo 1\n-->"
MLM = run_card(ickkw=1, xqcut=10, maxjetflavor=4)
Z_PRIME = {"pdg": 32, "mass": 2000}


@pytest.fixture
def campaign(tmp_path):
    """Return the campaign that takes a search's sample from a file with these events."""

    def build(name, events, search="ds-gamma", *, take=10**9, size=None, **file):
        collider, samples = load_search(search).simulation("standard")
        [sample] = [it.model_copy(update={"events": take}) for it in samples if it.name == name]
        file.setdefault("beams", f"2212 2212 {collider.energy / 2} {collider.energy / 2}")
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.lhe"
        path.write_text(events if isinstance(events, str) else file_text(events, **file))
        return Campaign([sample], collider, tmp_path, lhe_file=path, batch_size=size)

    return build


def first(campaign):
    return next(campaign.batches())


def finished(campaign):
    """Return the events and the metadata of a campaign's sample."""
    campaign.run(InlineExecutor(), in_flight=1)
    [entry] = campaign.datasets().values()
    return records(*(campaign.folder / path for path in entry["files"])), entry["metadata"]


@pytest.mark.parametrize(
    ("search", "name", "events", "header", "fraction", "weight"),
    [
        ("ds-gamma", "z_ee", [event()], "", Z_TO_EE, 1),
        ("ds-gamma", "z_ee", [event(products=(11, -11))], "", 1, 1),
        ("ds-gamma", "qq", [event()], "", 1, 1),
        ("zprime", "z_nunu_jet", [event()], "", 0.2, 1),
        ("zprime", "zprime_2000", [event(**Z_PRIME)], TABLE, 0.1, HADRONIC**2),
        ("zprime", "zprime_2000", [event(**Z_PRIME, products=(15, -15))], TABLE, 1, HADRONIC**2),
        ("zprime", "zprime_2000", [event(pdg=55, mass=2000, products=(15, -15))], "", 1, 0.41977),
        ("wprime", "w_taunu_m200", [event(pdg=24, mass=300)], "", W_TO_TAU, HADRONIC),
        ("wprime", "w_taunu_m200", [event(pdg=24, products=(-11, 12))], "", 1, 1),
        ("wprime", "w_taunu_m200", [event(products=(15, -15))], "", 1, HADRONIC**2),
        # The number of taus varies, so they decay freely.
        ("wprime", "w_taunu_m200", [event(products=(c, -c)) for c in (11, 15)], "", 1, 1),
        ("wprime", "w_taunu_m200", [with_particle(event(pdg=24), 23, 91)], "", W_TO_TAU, 1),
    ],
)
def test_forced_decays_cost_their_branching_fraction_once(
    campaign, search, name, events, header, fraction, weight
):
    batch = first(campaign(name, events, search, header=header))
    assert batch.source.xsec == pytest.approx(100 * fraction, rel=0.01)
    assert batch.sample.weight == pytest.approx(weight, rel=1e-4)
    assert ("15:offIfAny" in cards.pythia_card(batch)) == (weight < 1)


@pytest.mark.parametrize(
    ("strategy", "stated", "weights", "header", "xsec"),
    [
        (3, 100, [0.37] * 50, "", 100),
        (-3, 100, [1, 1, -1] * 20, "", 100),
        (2, 100, [1, 2, 3] * 20, "", 100),
        (1, 0, [10, 20, 60] * 20, "", 30),
        (-4, 100, [101] * 50, "", 100),
        (-4, 100, [2] * 50, "", 100),
        (-4, 100, [1] * 50, "", 100),
        (-4, 100, [0.01] * 50, run_card(event_norm="sum"), 100),
        (-4, -1, [50, 50, -10] * 20, "", 30),
        (-4, 1, [50, 50, -10] * 2, "", 30),
        (-4, 100, [10, 20, 60] * 20, POWHEG, 30),
        (4, 30, [90, 0, 0] * 20, "", 30),
    ],
)
def test_each_weighting_strategy_gives_the_whole_files_cross_section(
    campaign, strategy, stated, weights, header, xsec
):
    file = {"strategy": strategy, "xsecs": [stated], "header": header}
    batches = list(campaign("qq", map(event, weights), take=5, size=2, **file).batches())
    assert [batch.source.xsec for batch in batches] == pytest.approx([xsec] * 3)


@pytest.mark.usefixtures("delphes")
@pytest.mark.parametrize(("strategy", "xsecs"), [(1, [0, 0]), (2, [30, 10])])
def test_subprocesses_that_the_shower_should_mix_get_their_shares(campaign, strategy, xsecs):
    events = [event(weight, mass=80) for weight in (20, 40)]
    events += [event(10, mass=100, process=2)] * 6
    showered, metadata = finished(campaign("qq", events, strategy=strategy, xsecs=xsecs))
    particles = showered.truth.particles
    is_light = ak.any((particles.pdg == 23) & (particles.mass < 90), axis=1)
    shares = showered.weight / ak.sum(showered.weight)
    assert metadata["xsec"] == pytest.approx(40)
    assert shares[is_light].tolist() == pytest.approx([0.25, 0.5])
    assert len(showered) == 8


def test_a_subprocesss_factor_reaches_its_weight_variations():
    varied = event(2).replace("</event>", "<rwgt>\n<wgt id='up'> 3.0 </wgt>\n</rwgt>\n</event>")
    text = lhe.for_pythia(file_text([varied]), {1: 10})
    assert (lhe.weights(text), float(re.search("'up'>(.*)</wgt", text)[1])) == ([20], 30)


@pytest.mark.usefixtures("delphes")
def test_a_part_of_a_signed_file_has_the_files_cross_section(campaign):
    weights = [5000] * 4 + [-5000] * 6 + [5000] * 66 + [-5000] * 24
    file = {"strategy": -4, "xsecs": [2000]}
    events, metadata = finished(campaign("z_ee", map(event, weights), take=10, size=8, **file))
    assert metadata["xsec"] == pytest.approx(2000 * Z_TO_EE, rel=0.01)
    assert events.weight.tolist() == [5000] * 8 + [-5000] * 2
    assert ak.sum(ak.num(events.electrons)) > 5


def test_a_part_of_a_sorted_file_has_all_its_subprocesses(campaign):
    events = [event(process=1)] * 60 + [event(process=2)] * 20
    batch = first(campaign("qq", events, take=8, xsecs=[75, 25]))
    assert (batch.source.xsec, batch.lhe.count("\n3 1 "), batch.lhe.count("\n3 2 ")) == (100, 6, 2)


@pytest.mark.usefixtures("delphes")
def test_an_undecayed_z_decays_to_the_samples_meson(campaign):
    events, _ = finished(campaign("jpsi_gamma", [event()] * 10))
    decays = ak.flatten(radiative_decays(events.truth.particles))
    assert (decays.boson.pdg.tolist(), decays.meson.pdg.tolist()) == ([23] * 10, [443] * 10)


@pytest.mark.usefixtures("delphes")
def test_a_decay_table_gives_the_branching_fraction_but_not_the_decay(rarefind, tmp_path):
    text = file_text([event(pdg=32, mass=2500)] * 5, header=TABLE, beams=AT_13_TEV)
    (path := tmp_path / "zprime.lhe").write_text(text.replace("32 2000", "32 2500"))
    rarefind("simulate", "zprime", "--lhe", path, "--samples", "zprime_2500", "--out", tmp_path)
    events, metadata = listed(tmp_path, "zprime_2500")
    assert (metadata["mass"], metadata["xsec"]) == (2500, pytest.approx(10))
    assert ak.all(ak.sum(abs(events.truth.particles.pdg) == 15, axis=1) >= 2)
    header = read_skim_header(str(*tmp_path.glob("skims/*/*.root")))
    assert ak.sum(events.weight) / header.sum_weights == pytest.approx(HADRONIC**2)


@pytest.mark.usefixtures("delphes")
def test_matching_keeps_the_cross_section_of_the_events_that_pass(campaign):
    # The event with a gluon sets the highest multiplicity, and is not among those taken.
    events = [event(weight, y=weight / 10) for weight in (1, 3, 2, -1) * 5] + [event(gluons=1)]
    run = campaign("z_ee", events, take=20, size=19, header=MLM, strategy=-3)
    assert "qCut = 15.0\nJetMatching:nQmatch = 4\nJetMatching:nJetMax = 1" in cards.pythia_card(
        first(run)
    )
    offered = sum(sum(lhe.weights(batch.lhe)) for batch in run.batches())
    kept, metadata = finished(run)
    assert 4 < len(kept) < 19
    expected = 100 * Z_TO_EE * ak.sum(kept.weight) / offered
    assert metadata["xsec"] == pytest.approx(expected, rel=0.01)


@pytest.mark.usefixtures("delphes")
def test_a_sample_whose_events_are_all_vetoed_is_refused(campaign):
    header = run_card(ickkw=1, xqcut=0.1, maxjetflavor=4)
    run = campaign("jpsi_gamma", [event(), event(gluons=1)], take=1, header=header)
    with pytest.raises(InputError, match="The 0 showered events of jpsi_gamma"):
        finished(run)


@pytest.mark.usefixtures("delphes")
def test_the_shower_adds_nothing_harder_than_powhegs_scale(campaign):
    def hardest_boson(header):
        events, _ = finished(campaign("z_ee", [event(scale=2)] * 25, header=header))
        particles = events.truth.particles
        return ak.max(particles[particles.pdg == 23].pt)

    assert hardest_boson(POWHEG) < 10
    assert hardest_boson("") > 20


@pytest.mark.usefixtures("delphes")
def test_madgraphs_matched_file_has_the_cross_section_that_pythia_counts(reference_data, tmp_path):
    sample = Sample(name="z", events=150, hard_process=())
    path = reference_data / "lhe" / "madgraph-z-mlm.lhe.gz"
    run = Campaign([sample], Collider(energy=7000), tmp_path, lhe_file=path)
    events, metadata = finished(run)
    batch = first(run)
    with programs.workplace() as place:
        log = programs.generate(batch, cards.MINIMUM_BIAS_CARD, place)
    tried, accepted = map(int, re.search(r"\| sum +\| +(\d+) +\d+ +(\d+)", log).groups())
    assert (tried, accepted) == (150, len(events))
    assert metadata["xsec"] == pytest.approx(3750.84 * accepted / tried, rel=1e-5)
    # Two flavours, with about 1 nb each above 30 GeV at 7 TeV.
    assert metadata["xsec"] == pytest.approx(2000, rel=0.25)


def test_files_of_powheg_whizard_and_hepmc(reference_data, campaign):
    def batch(name, energy):
        run = campaign("z_ee", (reference_data / "lhe" / name).read_text())
        return first(dataclasses.replace(run, collider=Collider(energy=energy)))

    powheg = batch("powheg-w.lhe", 8000)
    assert powheg.source.xsec == 4958.79
    assert "SpaceShower:pTmaxMatch = 1" in cards.pythia_card(powheg)
    with pytest.raises(InputError, match="particles -11 and 11"):
        batch("whizard-ee-ww.lhe", 500)
    with pytest.raises(InputError, match="it is a HepMC file"):
        batch("events.hepmc", 13600)


WHOLE = file_text([event()] * 3)


@pytest.mark.parametrize(
    ("name", "events", "file", "cause"),
    [
        ("qq", [event()], {"beams": "2212 2212 4000 4000"}, "set energy = 8000"),
        ("qq", [event()], {"beams": "2212 -2212 6800 6800"}, "2212 and -2212"),
        ("qq", [event()], {"beams": "2212 2212 7600 6000"}, "equal beams"),
        ("qq", [event()], {"header": run_card(ickkw=3, parton_shower="PYTHIA8")}, "FxFx"),
        ("qq", [event()], {"header": run_card(ickkw=0, parton_shower="PYTHIA8")}, "MC@NLO"),
        ("qq", [event()], {"header": run_card(ickkw=4)}, "UNLOPS"),
        ("qq", [event()], {"header": run_card(ickkw=0, ktdurham="3d1")}, "CKKW-L"),
        ("qq", [event()], {"header": POWHEG.replace("#", "")}, "MiNNLO"),
        ("qq", [event()], {"header": run_card(ickkw=1, xqcut=0)}, "matching_scale"),
        ("qq", [event(), event(gluons=1)], {}, "count jets twice"),
        ("qq", [event(7)] * 99, {"strategy": -4}, "states 100 pb.* mean weight, which is 7"),
        ("qq", [event()], {"strategy": 2, "xsecs": [1, 2]}, "subprocess 2 needs"),
        ("qq", [event()], {"xsecs": [-5]}, "-5 pb"),
        ("qq", [event()], {"strategy": 7}, "<init> block is damaged"),
        ("qq", [event(), event("nan")], {}, "event 2 lacks"),
        ("qq", [event().replace("\n3 1", "\n4 1")], {}, "event 1 lacks"),
        ("qq", ["<eventgroup>", event(), "</eventgroup>"], {}, "fixed-order"),
        ("qq", WHOLE.replace(lhe.END, ""), {}, "not a whole LHE file"),
        ("qq", WHOLE + WHOLE, {}, "several files in one"),
        ("z_ee", [event(), event(products=(11, -11))], {}, "different numbers"),
        ("z_ee", [with_particle(event(), 25, 125)], {}, "undecayed particle 25"),
        ("z_ee", [with_particle(event(), 23, 91)], {}, "each event has 2 of them"),
        ("z_ee", [event(250.0)], {"xsecs": (1.0,)}, "looks like a placeholder"),
        (
            "z_ee",
            [event(gluons=n) for n in (0, 1, 3)],
            {"header": run_card(ickkw=1, xqcut=10)},
            "0, 1, 3 jets",
        ),
        ("ds_gamma", [event()], {}, "one particle 24 in every event"),
        ("ds_gamma", [event(pdg=24, products=(-11, 12))], {}, "decayed to 431"),
        ("zprime_3000", [event(**Z_PRIME)], {}, "--samples zprime_2000"),
        ("zprime_3000", [event(**Z_PRIME, products=(15, -15))], {"header": TABLE}, "2000 GeV"),
        ("zprime_2000", [event(products=(15, -15))], {}, "mass of 91 GeV"),
        ("zprime_2000", [event(**Z_PRIME, products=(11, -11))], {}, "neither a tau"),
        ("zprime_2000", [event(**Z_PRIME)], {"header": TABLE.replace("15", "13")}, "that channel"),
        ("zprime_2000", [event(**Z_PRIME)], {"header": TABLE.replace("0.9", "0.2")}, "up to 0.3"),
        ("zprime_continuum", [event(**Z_PRIME)] * 5, {}, "continuum of masses"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_what_cannot_be_showered_or_normalised_is_refused(campaign, name, events, file, cause):
    search = "zprime" if name.startswith("zprime") else "ds-gamma"
    with pytest.raises(InputError, match=cause):
        first(campaign(name, events, search, **file))


def test_line_ends_attributes_and_compression_change_no_cross_section(campaign):
    text = file_text([event()] * 3).replace("<event>", '<event npLO=" -1 ">').replace("\n", "\r\n")
    run = campaign("qq", "")
    (path := run.folder / "events.lhe.gz").write_bytes(gzip.compress(text.encode()))
    batch = first(dataclasses.replace(run, lhe_file=path))
    assert (batch.events, batch.source.xsec) == (3, 100)


@pytest.mark.usefixtures("delphes")
def test_a_folder_takes_one_energy_and_each_process_once(rarefind, refusal, tmp_path):
    (path := tmp_path / "z.lhe").write_text(file_text([event()], beams="2212 2212 4000 4000"))
    (config := tmp_path / "8.toml").write_text("[simulation]\nenergy = 8000\n")
    command = ["simulate", "ds-gamma", "--out", tmp_path / "out", "--events", 1, "--samples"]
    rarefind(*command, "qcd_pt30", "--lhe", path, "--config", config)
    assert "8000.0 and 13600.0 GeV" in refusal(*command, "z_ee")
    assert "count twice" in refusal(*command, "qcd_pt40", "--config", config)
    assert "same LHE file" in refusal(*command, "qcd_pt40", "--config", config, "--lhe", path)
    assert list(json.loads((tmp_path / "out" / "datasets.json").read_text())) == ["qcd_pt30"]


def test_a_skims_name_changes_with_all_that_decides_its_content(campaign):
    usual = campaign("z_ee", [event()] * 2, take=1, header=MLM)
    others = [
        dataclasses.replace(usual, seed=1),
        dataclasses.replace(usual, matching_scale=20),
        dataclasses.replace(usual, collider=Collider(tune=14)),
        campaign("z_ee", [event(y=1), event()], take=1, header=MLM),
        # An event that is not taken decides how the others are matched.
        campaign("z_ee", [event(), event(gluons=1)], take=1, header=MLM),
        campaign("z_ee", [event()] * 2, take=1, header=MLM, xsecs=[50]),
    ]
    assert len({first(run).stem for run in [usual, *others]}) == 7


def test_an_lhe_skim_of_the_first_release_is_not_served(campaign):
    run = campaign("z_ee", [event()])
    text = run.lhe_file.read_text()
    old = Batch(sample=run.samples[0], collider=Collider(), index=0, events=1, run_seed=0, lhe=text)
    run.path(old).parent.mkdir(parents=True)
    run.path(old).touch()
    assert [batch.lhe for batch in run.pending()] == [text]


@pytest.mark.parametrize(
    ("search", "digest"),
    [("ds-gamma", "e7649385ee6d"), ("zprime", "168f02869889"), ("wprime", "a14f8b5f06ba")],
)
def test_a_skims_name_stands_for_the_cards_of_the_first_release(search, digest, tmp_path):
    """A name does not hash the cards, so a change to them must come with a field of the recipe."""
    collider, samples = load_search(search).simulation("standard")
    texts = (
        batch.stem + cards.pythia_card(batch) + cards.delphes_card(batch, stock_output=False)
        for batch in Campaign(samples, collider, tmp_path).batches()
    )
    assert hashlib.sha256("".join(texts).encode()).hexdigest()[:12] == digest


def test_no_two_batches_of_a_large_sample_share_a_seed(tmp_path):
    sample = Sample(name="qq", events=21948, hard_process=())
    batches = list(Campaign([sample], Collider(), tmp_path, batch_size=1).batches())
    assert len(np.unique([batch.seed for batch in batches])) == len(batches)
    assert sum(batch.run_seed != 0 for batch in batches) == 1
