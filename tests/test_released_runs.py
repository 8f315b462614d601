"""What users stored with a release opens in this one. The embedded skims are of format 1."""

import tomllib
from pathlib import Path

import pandas as pd
import pytest

from rarefind.analyses.tau_mass import WPRIME
from rarefind.workflow.search import load_search
from rarefind.workflow.settings import configured

RELEASED = Path(__file__).parent / "reference" / "release-0.1.0"


def test_a_released_run_gives_the_masses_that_it_gave(rarefind, tmp_path):
    file = WPRIME.demo_datasets.with_name("wprime_3000.root")
    rarefind("apply", RELEASED / "wprime", file, "--out", tmp_path / "masses.parquet")
    expected = pd.read_csv(RELEASED / "wprime-masses.csv")
    masses = pd.read_parquet(tmp_path / "masses.parquet").head(len(expected))[expected.columns]
    pd.testing.assert_frame_equal(masses, expected, check_dtype=False, rtol=1e-4)


@pytest.mark.parametrize("search", ["ds-gamma", "zprime", "wprime", "d-radiative"])
def test_released_settings_open_whole(search):
    path = RELEASED / search / "settings.toml"
    opened = configured(load_search(search).preset("standard").settings, path)
    stored = leaves(tomllib.loads(path.read_text(encoding="utf-8")))
    read = leaves(opened.model_dump(mode="json", exclude_none=True))
    assert {key: read[key] for key in stored} == stored


def leaves(settings):
    return pd.json_normalize(settings).iloc[0].to_dict()
