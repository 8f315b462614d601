"""The DST reader and the shower moments, on files of BESIII's own software."""

import json

import awkward as ak
import numpy as np
import pybes3
import pytest
import uproot
from pybes3.identifier import emc_id_to_gid

from rarefind.processors.bes3.decays import Decay, classify
from rarefind.processors.bes3.double_tag import MOST_IN_EVENT, DoubleTag, reconstruct
from rarefind.processors.bes3.moments import shower_moments
from rarefind.processors.bes3.selection import Beam, Reconstruction, ShowerCuts
from rarefind.processors.bes3.vectors import dot, invariant_mass, norm, unit
from rarefind.processors.errors import InputError
from rarefind.processors.files import inspect, process_chunk, read_chunk, read_file
from rarefind.processors.records import SHOWER_FIELDS, TRACK_FIELDS, column_names, to_records
from rarefind.processors.skim import to_bytes, uncut_header

JPSI = Beam(runs=((9989, 9989, 1.5485, 0.23, -0.19, 0.3),))


@pytest.fixture(scope="module")
def dst(reference_data):
    return inspect(str(reference_data / "bes3-rhopi.dst"), None)


@pytest.fixture(scope="module")
def records(dst):
    return to_records(read_file(dst))


def test_the_reader_finds_every_track_and_shower(dst, records):
    assert set(read_file(dst)) == set(column_names(dst.parts))
    assert (ak.sum(ak.num(records.tracks)), ak.sum(ak.num(records.showers))) == (19, 75)
    assert ak.sum(records.tracks.has_tof) == 17
    assert len(set(records.identity.tolist())) == 10
    assert ak.all(records.truth.decays.plus == Decay.NO_D.value)


def test_each_track_points_at_its_own_shower_and_flight_time(records):
    """The collections are in different orders, so a wrong link would point across the detector."""
    objects = reconstruct(records, Reconstruction(beam=JPSI))
    tracks = objects.tracks
    impact = unit(tracks.table.stack("emc_x", "emc_y", "emc_z"))
    assert (dot(impact, objects.showers.direction[tracks.shower]) > np.cos(0.15)).all()
    # At 1 T a track turns by asin(r / 2R) on its way to the radius r.
    start = tracks.momentum()
    radius = np.hypot(tracks.table["emc_x"], tracks.table["emc_y"])
    turned = np.arctan2(start[:, 1], start[:, 0]) + np.arcsin(
        radius * tracks.table["kappa"] / 667.1
    )
    missed = np.angle((impact[:, 0] + 1j * impact[:, 1]) / np.exp(1j * turned))
    assert abs(missed[tracks.is_good]).max() < 0.05
    assert tracks.is_good.sum() == 18
    assert np.median(tracks.chi2("pi")[tracks.is_good]) < 3 < np.median(tracks.chi2("k"))
    assert not tracks.is_electron(objects.showers.table, Reconstruction().tracks).any()


def test_photon_pairs_peak_at_the_pi0_and_complete_the_jpsi(records):
    wide = Reconstruction(beam=JPSI, showers=ShowerCuts(pi0_mass=(0.06, 0.21)))
    pi0s = reconstruct(records, wide).pi0s
    hard = pi0s.raw_mass[pi0s.momentum[:, 3] > 0.3]
    in_peak = abs(hard - 0.135) < 0.02
    assert in_peak.sum() >= 8
    assert in_peak.mean() > 2 * 0.04 / 0.15

    objects = reconstruct(records, Reconstruction(beam=JPSI))
    pions = objects.frame.at_rest(objects.tracks.momentum(), 0.13957)
    whole = [
        pions[objects.tracks.table.event == event].sum(axis=0) + pi0
        for event, pi0 in zip(objects.pi0s.event, objects.pi0s.momentum, strict=True)
    ]
    whole = np.array(whole)
    assert ((abs(invariant_mass(whole) - 3.097) < 0.06) & (norm(whole) < 0.08)).sum() >= 5


def test_chunks_and_skims_give_the_same_rows(dst, rarefind, tmp_path):
    [whole], processor = dst.chunks(100), DoubleTag(Reconstruction(beam=JPSI))
    pieces = [read_chunk(chunk)["tracks_tof_chi_k"] for chunk in dst.chunks(3)]
    assert ak.concatenate(pieces).tolist() == read_file(dst)["tracks_tof_chi_k"].tolist()
    (tmp_path / "in.json").write_text(json.dumps({"rhopi": [dst.path]}))
    options = ("--out", tmp_path / "out", "--executor", "iterative")
    rarefind("skim", "--datasets", tmp_path / "in.json", *options)
    [path] = (tmp_path / "out" / "skims").iterdir()
    skim = inspect(str(path), None)
    assert to_records(read_file(skim)).tracks.tolist() == to_records(read_file(dst)).tracks.tolist()
    rows = process_chunk(processor, skim.chunks(100)[0])
    assert rows.tolist() == process_chunk(processor, whole).tolist()


def test_a_run_without_beam_conditions_or_another_experiment_is_refused(dst, stock_delphes):
    other_run = Reconstruction(beam=Beam(runs=((1, 9988, 1.5485, 0, 0, 0),)))
    with pytest.raises(InputError, match=r"rhopi\.dst.*none for run 9989.*reconstruction\.beam"):
        process_chunk(DoubleTag(other_run), dst.chunks(100)[0])
    with pytest.raises(InputError, match="has no 'jets'"):
        inspect(dst.path, ["jets"])
    with pytest.raises(InputError, match="has no 'beam'"):
        inspect(str(stock_delphes), DoubleTag().parts)


def test_the_moments_match_those_stored_for_all_showers(reference_data):
    with uproot.open(reference_data / "bes3-rhopi.rec") as file:
        hits = file["Event/TRecEvent/m_recEmcHitCol"].array().tolist()
        showers = file["Event/TRecEvent/m_recEmcShowerCol"].array().tolist()
    cells, energy, starts, position, stored = [], [], [0], [], []
    for event_hits, event_showers in zip(hits, showers, strict=True):
        deposit = {hit["m_cellId"]: hit["m_energy"] for hit in event_hits}
        for shower in event_showers:
            share = {each["key"]: each["val"] for each in shower["m_cellIdMap"]}
            own = [cell for cell in shower["m_cellId5x5"] if cell in share]
            cells += own
            energy += [deposit[cell] * share[cell] for cell in own]
            starts.append(len(cells))
            position.append([shower[f"m_{axis}"] for axis in "xyz"])
            stored.append([shower[f"m_{name}Moment"] for name in ("second", "lat", "a20", "a42")])
    crystals = emc_id_to_gid(np.array(cells, np.uint32))
    front = [getattr(pybes3, f"emc_gid_to_front_center_{axis}")(crystals) for axis in "xyz"]
    arrays = map(np.array, (energy, np.column_stack(front), starts, position))
    assert len(stored) == 75
    np.testing.assert_allclose(shower_moments(*arrays), stored, rtol=0, atol=1e-12)


@pytest.mark.parametrize(
    ("particles", "decay"),
    [
        ([(-313, 0), (211, 0), (-321, 1), (211, 1), (-22, 0)], Decay.K_PI_PI),
        ([(-311, 0), (211, 0), (310, 1), (211, 3), (-211, 3)], Decay.KS_PI),
        ([(310, 0), (211, 0), (111, 1), (111, 1)], Decay.OTHER),
        ([(310, 0), (211, 0), (111, 0), (22, 3), (22, 3)], Decay.KS_PI_PI0),
        ([(310, 0), (211, 0), (111, 0), (22, 3), (11, 3), (-11, 3)], Decay.OTHER),
        ([(310, 0), (211, 0), (221, 0), (22, 3), (22, 3)], Decay.OTHER),
        ([(333, 0), (211, 0), (321, 1), (-321, 1)], Decay.K_K_PI),
        ([(22, 0), (-11, 0), (12, 0)], Decay.GAMMA_E_NU),
        ([(221, 0), (-11, 0), (12, 0), (22, 1), (22, 1)], Decay.OTHER),
        ([(223, 0), (-11, 0), (12, 0), (111, 1), (22, 1)], Decay.OTHER),
        ([(310, 0), (-11, 0), (12, 0), (111, 1), (111, 1)], Decay.KS_E_NU),
        ([(130, 0), (-13, 0), (14, 0)], Decay.OTHER),
    ],
)
def test_true_decays_are_named_for_either_charge(particles, decay):
    pdg, mother = np.array([(411, -1), *particles]).T.copy()
    conjugate = np.where(np.isin(pdg, (22, -22, 111, 130, 221, 223, 310, 333)), pdg, -pdg)
    starts = np.array([0, len(pdg), 2 * len(pdg)])
    plus, minus = classify(np.append(pdg, conjugate), np.tile(mother, 2), starts)
    assert (plus.tolist(), minus.tolist()) == ([decay, Decay.NO_D], [Decay.NO_D, decay])


@pytest.mark.parametrize(("name", "limit"), MOST_IN_EVENT.items())
def test_an_event_with_too_many_objects_is_refused(name, limit):
    fields = {"tracks": TRACK_FIELDS, "showers": SHOWER_FIELDS}
    columns = {
        f"{kind}_{field}": ak.Array([[1] * (limit + 1 if kind == name else 1)])
        for kind in fields
        for field in fields[kind]
    }
    columns |= {key: ak.Array([1.9]) for key in column_names(["beam"])}
    with pytest.raises(InputError, match=f"{limit + 1} {name}, and the limit is {limit}"):
        reconstruct(to_records(columns), Reconstruction())


def test_a_nan_among_the_tracks_of_a_skim_is_named(tmp_path):
    columns = {name: ak.Array([[1.0]]) for name in column_names(["tracks"])}
    columns |= {"identity": ak.Array([1]), "weight": ak.Array([1.0])}
    columns["tracks_dz"] = ak.Array([[np.nan]])
    (path := tmp_path / "nan.root").write_bytes(to_bytes(columns, uncut_header(columns, {})))
    with pytest.raises(InputError, match=r"nan\.root: tracks_dz holds a NaN"):
        read_file(inspect(str(path), ["tracks"]))
