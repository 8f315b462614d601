"""Any tree or table gives its own branches, and the same ones as uproot or pyarrow."""

import lzma
import subprocess
import sys

import awkward as ak
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import uproot
from read_inputs import Whole
from web_site import few_attempts, site  # noqa: F401

from rarefind.processors.errors import InputError, UnreachableFileError, UnreadableFileError
from rarefind.processors.expressions.catalogue import Field
from rarefind.processors.files import Chunk
from rarefind.processors.inputs import bytes_per_event, chunk_source, open_input
from rarefind.processors.inputs.storage import baskets
from rarefind.processors.layout import STOCK, Layout

EVENTS, BASKET = 300, 70


def content(events=EVENTS, seed=1):
    rng = np.random.default_rng(seed)
    lengths = rng.poisson(1.5, events)
    total = lengths.sum()
    tracks = {"pt": rng.exponential(9, total).astype("f4"), "phi": rng.uniform(-3, 3, total)}
    tracks |= {"hits": rng.integers(0, 99, total).astype("u1"), "good": rng.random(total) < 0.5}
    return {
        "trk": ak.unflatten(ak.zip(tracks), lengths),
        "miss_phi": rng.uniform(-3, 3, events).astype("f4"),
        "vertices": rng.integers(-9, 9, events).astype("i2"),
        "scales": rng.random((events, 3)),
    }


def write_tree(path, columns, name="tree", compression=uproot.ZLIB(1)):  # noqa: B008
    columns = {key: ak.Array(values) for key, values in columns.items()}
    with uproot.recreate(path, compression=compression) as file:
        tree = file.mktree(name, {key: values.type.content for key, values in columns.items()})
        for start in range(0, len(next(iter(columns.values()))), BASKET):
            tree.extend({key: values[start : start + BASKET] for key, values in columns.items()})
    return path


def write_rntuple(path, columns):
    with uproot.recreate(path) as file:
        file.mkrntuple("tree", columns)
    return path


def write_parquet(path, columns):
    ak.to_parquet(ak.zip(columns, depth_limit=1), path, row_group_size=BASKET)
    return path


def write_flat_parquet(path, columns):
    """As pyarrow writes it by itself: every column may hold nulls."""
    tracks = columns.pop("trk")
    columns |= {f"trk_{leaf}": tracks[leaf] for leaf in tracks.fields}
    table = pa.table({name: ak.to_list(values) for name, values in columns.items()})
    pq.write_table(table, path, row_group_size=BASKET)
    return path


WRITERS = [write_tree, write_rntuple, write_parquet, write_flat_parquet]


@pytest.mark.parametrize("write", WRITERS)
@pytest.mark.parametrize("size", [31, 100, 300])
def test_chunks_give_what_was_written(tmp_path, write, size):
    written, whole = content(), Whole(write(tmp_path / "a", content()), size=size)
    for leaf in written["trk"].fields:
        assert whole[f"events.trk.{leaf}"] == written["trk"][leaf].tolist()
    for name in ("miss_phi", "vertices", "scales"):
        assert whole[f"events.{name}"] == written[name].tolist()
    kinds = {"pt": "float", "phi": "float", "hits": "int", "good": "bool"}
    assert whole.catalogue.collections["events.trk"].fields == kinds
    assert not whole.catalogue.collections["events.miss"].is_list
    assert whole.catalogue.branches["trk_pt"] == ("events.trk", "pt")
    assert whole.weight().tolist() == [1] * EVENTS


@pytest.mark.parametrize("write", WRITERS)
def test_an_empty_range_has_empty_columns(tmp_path, write):
    file = open_input(str(write(tmp_path / "a", content())), None, STOCK)
    source = chunk_source(Chunk(file, 0, 0))
    assert source.offsets("events.trk").tolist() == [0]
    assert len(source.column(Field("events.trk", "pt"))) == len(source.identity()) == 0


def test_a_tree_without_events(tmp_path):
    whole = Whole(write_tree(tmp_path / "a.root", content(0)))
    assert whole["events.trk_pt"] == whole["events.vertices"] == []


@pytest.mark.parametrize("compression", [None, uproot.LZ4(1), uproot.LZMA(1), uproot.ZSTD(1)])
def test_every_compression(tmp_path, compression):
    path = write_tree(tmp_path / "a.root", content(), compression=compression)
    assert Whole(path, size=50)["events.trk_hits"] == content()["trk"].hits.tolist()


def xz_record(stream, size):
    sizes = b"".join(number.to_bytes(3, "little") for number in (len(stream), size))
    return memoryview(b"XZ\0" + sizes + stream)


def test_any_damage_to_an_lzma_basket_is_noticed():
    numbers = np.random.default_rng(1).poisson(3, 300).astype(">i4").tobytes()
    stream, size = lzma.compress(numbers, check=lzma.CHECK_CRC32, preset=1), len(numbers)
    assert baskets.decompressed(xz_record(stream, size), size) == numbers
    damaged = [(stream, size - 1), (stream, size + 1)]
    for place, byte in enumerate(stream):
        damaged.append((stream[:place], size))
        damaged += [
            (stream[:place] + bytes([byte ^ bit]) + stream[place + 1 :], size) for bit in (2, 128)
        ]
    for broken, stated in damaged:
        with pytest.raises(UnreadableFileError, match="corrupt"):
            baskets.decompressed(xz_record(broken, stated), stated)


def test_neighbouring_chunks_unpack_a_basket_once(tmp_path, monkeypatch):
    path, sizes, unpack = write_tree(tmp_path / "a.root", content()), [], baskets.decompressed
    monkeypatch.setattr(baskets, "decompressed", lambda *both: sizes.append(1) or unpack(*both))
    Whole(path, size=20)["events.trk_pt"]
    assert len(sizes) == 2 * len(range(0, EVENTS, BASKET))  # The branch and its counter.


def test_identity_depends_on_neither_storage_nor_chunks_nor_order(tmp_path):
    identity = Whole(write_tree(tmp_path / "a.root", content())).identity()
    assert len(set(identity)) == EVENTS
    turned = {name: ak.to_packed(values[::-1]) for name, values in content().items()}
    other = Whole(write_parquet(tmp_path / "a.parquet", turned), size=41)
    assert other.identity()[::-1].tolist() == identity.tolist()
    assert not other.catalogue.has_event_numbers


def test_equal_files_share_their_catalogue(tmp_path):
    first, second = (Whole(write_tree(tmp_path / f"{n}.root", content(seed=n))) for n in (1, 2))
    assert first.catalogue is second.catalogue
    size = bytes_per_event(first.file, [Field("events", "vertices")])
    assert 2 <= size < bytes_per_event(first.file, [Field("events.trk", "phi")])


def test_lists_of_other_lengths_are_never_misaligned(tmp_path):
    lists = {"lep_pt": [[1.0, 2.0], [3.0]], "lep_eta": [[4.0, 5.0], [6.0]]}
    lists |= {"lep_true": [[7.0], [8.0, 9.0]], "w_pdf": [[1.0], [2.0]], "w_scale": [[], [3.0, 4.0]]}
    whole = Whole(write_tree(tmp_path / "a.root", lists | {"lep_n": [2, 1]}))
    assert whole["events.lep.eta"] == lists["lep_eta"]
    assert (whole["events.lep_n"], whole["events.w_scale"]) == ([2, 1], lists["w_scale"])
    assert "events.lep_n" in whole.catalogue.absent["events.lep.n"]
    with pytest.raises(InputError, match="lep_true and lep_pt differ in length"):
        whole["events.lep.true"]


def test_longer_prefixes_and_branches_that_are_prefixes(tmp_path):
    columns = {"true_jet_pt": [[1.0], []], "true_jet_eta": [[2.0], []], "true_el_pt": [[], [3.0]]}
    columns |= {"weight": [1.0, 2.0], "weight_up": [3.0, 4.0], "HLT_A": [True] * 2}
    columns |= {"HLT_A_B": [False] * 2, "label": ["a", "b"]}
    whole = Whole(write_parquet(tmp_path / "a.parquet", columns))
    assert whole["events.true_jet.eta"] == [[2], []]
    assert whole["events.true_el_pt"] == [[], [3]]
    assert not {"events.weight", "events.HLT_A"} & whole.catalogue.collections.keys()
    assert (whole["events.weight"], whole["events.HLT.A_B"]) == ([1, 2], [False, False])
    assert "neither a number" in whole.catalogue.absent["events.label"]
    assert 'weight = "events.weight"' in whole.catalogue.weight_doubt


def test_nulls_are_refused(tmp_path):
    pq.write_table(pa.table({"x": [1.0, None], "y": [[1.0], [None]]}), tmp_path / "a.parquet")
    for name in "xy":
        with pytest.raises(InputError, match=f"{name} has null entries"):
            Whole(tmp_path / "a.parquet")[f"events.{name}"]


def test_weights_and_numbers_under_their_usual_names(tmp_path):
    columns = {"runNumber": [5] * 40, "eventNumber": [*range(39), 0], "mcWeight": [-0.5] * 40}
    path = write_tree(tmp_path / "a.root", columns | {"x_phi": np.arange(40.0)})
    simulated, collisions = Whole(path), Whole(path, STOCK.unweighted())
    assert (set(simulated.weight()), set(collisions.weight())) == ({-0.5}, {1})
    assert collisions.catalogue.has_event_numbers
    assert (len(set(simulated.identity())), len(set(collisions.identity()))) == (40, 39)


@pytest.mark.parametrize(
    ("branch", "is_doubted"),
    [
        ("weight_mc_NOSYS", True),
        ("mcEventWeights", True),
        ("weight_gen", True),
        ("puWeight", False),
    ],
)
def test_another_name_of_a_generators_weight_is_not_passed_over(branch, is_doubted, tmp_path):
    catalogue = Whole(write_tree(tmp_path / "a.root", {branch: [-1.0]})).catalogue
    assert (branch in catalogue.weight_doubt) == is_doubted


def test_a_copy_with_another_met_keeps_its_identity(tmp_path):
    numbers = {"runNumber": [5] * 40, "eventNumber": range(100, 140)}
    nominal, shifted = (
        Whole(write_tree(tmp_path / f"{shift}.root", numbers | {"met_phi": np.arange(40) + shift}))
        for shift in (0.0, 0.1)
    )
    assert nominal.identity().tolist() == shifted.identity().tolist()


def test_placeholders_are_not_taken_for_event_numbers(tmp_path):
    path = write_tree(tmp_path / "a.root", {"run": [1] * 40, "event": [0] * 40, "id": range(40)})
    with pytest.raises(InputError, match="Most events have the same run and event"):
        Whole(path, STOCK.unweighted()).identity()
    layout = Layout(ntuple={"event_numbers": ["id"]}).unweighted()
    assert len(set(Whole(path, layout).identity())) == 40


def test_the_only_tree_is_found(tmp_path):
    path = tmp_path / "a.root"
    with uproot.recreate(path) as file:
        file.mktree("Runs", {"x": np.zeros(1)})
        file.mktree("folder/mini", {"x": np.zeros(2)})
    assert Whole(path).file.tree == "folder/mini"
    with uproot.update(path) as file:
        file.mktree("other", {"x": np.zeros(3)})
    with pytest.raises(InputError, match="several trees: folder/mini, other"):
        Whole(path)
    assert Whole(path, tree="other").file.entries == 3
    assert Whole(path, Layout(ntuple={"tree": "other"})).file.entries == 3
    with pytest.raises(UnreadableFileError, match="no tree named third"):
        Whole(path, tree="third")


def test_a_damaged_basket_is_unreadable(tmp_path):
    path = write_tree(tmp_path / "a.root", content())
    with uproot.open(path) as file:
        branch = file["tree"]["trk_hits"]
        start, size = int(branch.member("fBasketSeek")[1]), int(branch.member("fBasketBytes")[1])
    sound = path.read_bytes()
    for number, place in enumerate((start + 2, start + 8, start + size - 40, start + size - 1)):
        damaged = tmp_path / f"{number}.root"
        damaged.write_bytes(sound[:place] + bytes([sound[place] ^ 0x55]) + sound[place + 1 :])
        with pytest.raises(UnreadableFileError, match=f"{number}.root: the file is truncated or"):
            Whole(damaged)["events.trk_hits"]


@pytest.mark.parametrize("write", [write_tree, write_parquet])
def test_a_cut_file_is_unreadable(tmp_path, write):
    path = write(tmp_path / "a", content())
    path.write_bytes(path.read_bytes()[:-500])
    with pytest.raises(UnreadableFileError, match="truncated"):
        Whole(path)


@pytest.mark.parametrize("write", [write_tree, write_parquet])
def test_a_failing_server_is_not_taken_for_a_bad_file(tmp_path, site, write):  # noqa: F811
    site.files["/a"] = write(tmp_path / "a", content()).read_bytes()
    whole = Whole(f"{site.url}/a", size=100)
    site.fail(503, first=1)
    assert whole["events.trk_pt"] == content()["trk"].pt.tolist()
    site.fail(503, first=0, count=1000)
    with pytest.raises(UnreachableFileError, match="cannot be reached"):
        whole["events.vertices"]


@pytest.mark.parametrize(
    "name",
    [
        *("atlas-4lep-b", "cms-dimuon-2012", "flat-hzz", "delphes-ttbar-2020", "cms-pfnano"),
        *("cms-nanoaod-dy", "cms-nanoaod-data", "cms-nanoaod-v15-ttbar"),
    ],
)
def test_real_files_read_as_by_plain_uproot(reference_data, name):
    path = reference_data / f"{name}.root"
    file = open_input(str(path), None, STOCK)
    start, stop = file.entries // 3, min(file.entries - 1, file.entries // 3 + 2000)
    source = chunk_source(Chunk(file, start, stop))
    with uproot.open(path) as opened:
        branches = {branch.name: branch for branch in opened[file.tree].values()[::-1]}
        # ATLAS leaves the lists of the truth empty in collisions.
        names = [n for n in source.catalogue.branches if n in branches and "_tru" not in n]
        assert len(names) > 0.7 * len(branches)
        for branch in names[:: len(names) // 150 + 1]:
            expected = ak.ravel(branches[branch].array(entry_start=start, entry_stop=stop))
            values = source.column(source.catalogue.branches[branch])
            np.testing.assert_array_equal(values, expected.to_numpy(), branch, strict=True)


def test_real_parquet_equals_its_root_file(reference_data):
    root, parquet = (Whole(reference_data / f"cms-nanoaod-data.{e}") for e in ("root", "parquet"))
    for name in ("jets.pt", "muons.dxy", "met.cov_xy", "events.HLT_IsoMu24", "events.Tau.pt"):
        assert root[name] == parquet[name]
    assert root.identity().tolist() == parquet.identity().tolist()


def test_reading_needs_neither_numba_nor_coffea(stock_delphes):
    code = f"""
import sys
from rarefind.processors.expressions.catalogue import Field
from rarefind.processors.inputs import chunk_source, open_input
from rarefind.processors.layout import STOCK
[chunk] = open_input({str(stock_delphes)!r}, None, STOCK).chunks(100)
chunk_source(chunk).column(Field("jets", "pt"))
print(sorted({{"numba", "coffea", "dask"}} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
