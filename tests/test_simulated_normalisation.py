import json

import awkward as ak
import pytest
from test_normalisation import selected, shard

from rarefind.analyses.ds_gamma import SEARCH
from rarefind.analyses.tau_mass import WPRIME
from rarefind.processors import skim
from rarefind.processors.files import inspect, read_file
from rarefind.workflow.embedded import read_listing


def test_a_whole_simulated_skim_keeps_the_share_of_its_hadronic_taus(tmp_path):
    file = inspect(read_listing(WPRIME.demo_datasets)["wprime_3000"]["files"][0], None)
    columns = read_file(file) | {"weight": ak.Array([1.0] * file.entries)}
    header = skim.uncut_header(columns, file.header.origin)
    (tmp_path / "a.root").write_bytes(skim.to_bytes(skim.reweight(columns, 0.6479), header))
    stage = selected(tmp_path, {"w": {"files": ["a.root"], "metadata": {"xsec": 10}}})
    assert shard(stage).xsec.sum() == pytest.approx(6.479)


@pytest.mark.parametrize(
    ("name", "search", "cause"),
    [("wprime", WPRIME, "simulated at 13000 GeV"), ("ds-gamma", SEARCH, "signal.xsecs")],
)
def test_another_energy_needs_its_samples_and_cross_sections(
    refusal, tmp_path, name, search, cause
):
    (tmp_path / "sets.json").write_text(json.dumps(read_listing(search.demo_datasets)))
    (tmp_path / "8.toml").write_text("[simulation]\nenergy = 8000\n")
    files = ["--datasets", tmp_path / "sets.json", "--config", tmp_path / "8.toml"]
    assert cause in refusal(name, *files, "--out", tmp_path / "out")
