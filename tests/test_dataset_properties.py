"""Random dataset listings: any spelling gives the same datasets, and any damage a refusal."""

import json
import random

import pytest

from rarefind.processors.errors import InputError
from rarefind.workflow.datasets import Dataset, load_datasets

NAMES = ["qq", "<b>", "$x^$", "../up", "_hidden", "a;1", "Z′ 2 TeV"]
JUNK = [None, True, 0, -1, 1e999, 10**400, "", " ", "\0", "\ud800", "*", "**", "[", "~nobody!/a"]
JUNK += ["x" * 5000, "://", "a::b://", "file:", "memory://*", "loop", [], [[]], [None], {}, {"": 1}]


@pytest.fixture
def folder(tmp_path):
    for index in range(len(NAMES)):
        (tmp_path / f"set {index}").mkdir()
        for name in "abc"[: 1 + index % 3]:
            (tmp_path / f"set {index}" / f"{name}.root").touch()
    (tmp_path / "loop").symlink_to("loop")
    return tmp_path


def random_datasets(rng, folder):
    return [
        Dataset(
            name=name,
            files=tuple((str(each), tree) for each in sorted(own.iterdir())),
            process=rng.choice([name, "qcd"]),
            is_data=rng.random() < 0.3,
            holdout=rng.random() < 0.3,
            xsec=rng.choice([None, rng.lognormvariate(0, 20)]),
            sum_weights=rng.choice([None, rng.randint(1, 10**9)]),
            variation=rng.choice(["nominal", "Up"]),
        )
        for name in sorted(rng.sample(NAMES, rng.randint(1, 4)))
        for own, tree in [(folder / f"set {NAMES.index(name)}", rng.choice([None, "T", "dir/T"]))]
    ]


def spelled(rng, content):
    """Shuffle the keys, and write them in any letter case and with spaces."""
    cases = [str, str.upper, str.title, " {} ".format]
    return {rng.choice(cases)(k): v for k, v in rng.sample(list(content.items()), len(content))}


def random_entry(rng, dataset, folder):
    paths, tree = [path for path, _ in dataset.files], dataset.files[0][1]
    if rng.random() < 0.3:
        paths = [paths[0].replace("a.root", rng.choice(["*.root", "[a-c].root", "**/?.root"]))]
    forms = [
        str,
        lambda path: "file://" + path.replace(" ", "%20"),
        lambda path: path.replace(str(folder), "."),
        lambda path: path.removeprefix(f"{folder}/").replace("/", "\\"),
    ]
    paths = [rng.choice(forms)(path) for path in rng.sample(paths, len(paths))]
    steps = rng.choice([None, [[0, 9]], [[4, 9], [0, 4]], [0, 4, 9]])
    details = spelled(rng, {"object_path": tree, "steps": steps, "num_entries": 9})
    shapes = [
        {"files": [f"{path}:{tree}" if tree else path for path in paths]},
        {"files": paths, "treename": tree},
        {"files": dict.fromkeys(paths, tree)},
        {"files": dict.fromkeys(paths, details)},
    ]
    metadata = {
        "process": dataset.process,
        "isMC": not dataset.is_data,
        "holdout": dataset.holdout,
        "xsec": dataset.xsec,
        "sum_genweights": dataset.sum_weights,
        "variation": dataset.variation.replace("nominal", rng.choice(["NOMINAL", "nominal "])),
        "campaign": 2018,
    }
    metadata = {key: rng.choice([value, str(value)]) for key, value in metadata.items()}
    return spelled(rng, rng.choice(shapes) | {"metadata": spelled(rng, metadata)})


def random_listing(rng, folder):
    datasets = random_datasets(rng, folder)
    shuffled = rng.sample(datasets, len(datasets))
    return datasets, {each.name: random_entry(rng, each, folder) for each in shuffled}


def damaged(rng, content):
    """Replace, rename or drop one item, at any depth."""
    if not content or not isinstance(content, dict | list) or rng.random() < 0.15:
        return rng.choice(JUNK)
    changed = content.copy()
    key = rng.choice(list(content) if isinstance(content, dict) else range(len(content)))
    changed[key] = damaged(rng, content[key])
    if rng.random() < 0.2:
        changed.pop(key)
        if isinstance(content, dict) and rng.random() < 0.7:
            changed[str(rng.choice(JUNK))] = content[key]
    return changed


def test_any_spelling_gives_the_same_datasets(folder):
    for seed in range(200):
        rng = random.Random(seed)
        datasets, listing = random_listing(rng, folder)
        text = json.dumps(listing, indent=rng.choice([None, "\t"]), ensure_ascii=rng.random() < 0.5)
        encoding, newline = rng.choice(["utf-8", "utf-8-sig", "utf-16"]), rng.choice(["\n", "\r\n"])
        (folder / "sets.json").write_text(text, encoding, newline=newline)
        assert load_datasets(folder / "sets.json") == datasets, seed


def test_any_damage_is_refused_or_harmless(folder):
    refused = 0
    for seed in range(1500):
        rng = random.Random(seed)
        _, listing = random_listing(rng, folder)
        if seed % 3:
            content = json.dumps(damaged(rng, listing)).encode()
        else:
            # Only relative paths, so that no damage turns one into a glob outside the folder.
            text = json.dumps(listing).replace(f"file://{folder}/", "").replace(f"{folder}/", "")
            content = bytearray(text.replace("%20", " ").encode())
            content[rng.randrange(len(content))] = rng.choice(b'{}[]",:0e\0\n\xff')
        (folder / "sets.json").write_bytes(content)
        try:
            datasets = load_datasets(folder / "sets.json")
        except InputError as error:
            assert "sets.json" in str(error), seed  # noqa: PT017
            refused += 1
        else:
            assert all(each.files and each.process for each in datasets), seed
    assert 750 < refused < 1500
