"""Kills, Ctrl-C, full disks, changing inputs, and other people's files."""

import errno
import json
import os
import re
import resource
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
from spreading import TESTS, contents, environment, outcome, running, selected, wait_until
from toy_search import select
from toy_search.train import EPOCHS

from rarefind.models import training
from rarefind.models.checkpoint import Checkpoint
from rarefind.processors.errors import InputError
from rarefind.processors.trees import blaming
from rarefind.workflow import executors, run_folder
from rarefind.workflow.cli import app
from rarefind.workflow.executors import Execution


@contextmanager
def every_moment(folder, monkeypatch):
    """Yield copies of a folder as a kill before each renaming or removal in it would leave it."""
    copies = []

    def copying(change):
        def first_copy(path, *args, **kwargs):
            if Path(path).is_relative_to(folder) and os.path.lexists(path):
                copies.append(shutil.copytree(folder, f"{folder}-{len(copies)}"))
            return change(path, *args, **kwargs)

        return first_copy

    with monkeypatch.context() as patch:
        for name in ("replace", "rename", "unlink"):
            patch.setattr(os, name, copying(getattr(os, name)))
        yield copies
    copies[:] = map(Path, copies)


def gone(pid):
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_kill_at_any_moment_costs_no_finished_chunk_or_epoch(toy, monkeypatch):
    with every_moment(toy.folder / "driver-only" / "run", monkeypatch) as killed:
        expected = outcome(toy.run("run", chunk_size=10_000))
    chunks, epochs, fit_shard = len(toy.chunks_begun()), [], training.fit_shards
    monkeypatch.setattr(training, "fit_shards", lambda *each: epochs.append(1) or fit_shard(*each))
    seen = set()
    for out in killed:
        stored = len(list(out.glob("stages/select-*/*/chunks/*.arrow")))
        trained = sum(len(Checkpoint.load(each).train_loss) for each in out.rglob("*.checkpoint"))
        done = {each.name.partition("-")[0] for each in out.glob("stages/*") if not each.suffix}
        for each in out.glob("stages/*.partial"):
            (each / "public").mkdir(exist_ok=True)
            (each / "public" / "half-written").touch()
        (toy.trap / "log").unlink(missing_ok=True)
        epochs.clear()
        assert outcome(toy.run(out.name, chunk_size=10_000)) == expected
        assert len(toy.chunks_begun()) == (0 if "select" in done else chunks - stored)
        assert len(epochs) == (0 if "train" in done else EPOCHS - trained)
        assert list(out.rglob(".*.tmp")) == []
        seen.add((len(toy.chunks_begun()), len(epochs)))
    assert {(1, EPOCHS), (0, 1), (0, 0)} <= seen


def test_a_kill_while_publishing_leaves_no_mix_of_two_runs(tmp_path, monkeypatch):
    whole = ["a.txt", "deep/b.txt", "results.json", "provenance.json"]
    run_folder.publish(tmp_path / "run", dict.fromkeys([*whole, "z.txt"], "old"))
    with every_moment(tmp_path / "run", monkeypatch) as killed:
        run_folder.publish(tmp_path / "run", dict.fromkeys(whole, "new"))
    seen = set()
    for out in killed:
        found = contents(out, "[!.]*", "deep/*")
        [run] = set(found.values())
        seen.add(run)
        if Path("results.json") in found:
            assert {Path("a.txt"), Path("deep/b.txt")} <= set(found)
        run_folder.publish(out, {"a.txt": "next"})
        assert contents(out, "[!.]*", "deep/*") == {Path("a.txt"): b"next"}
    assert seen == {b"old", b"new"}


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_run_leaves_no_worker_and_resumes(toy, how):
    (toy.trap / "hang").touch()
    (config := toy.folder / "toy.toml").write_text(f'trap = "{toy.trap}"')
    out = toy.folder / "driver-only" / "run"
    options = ("--datasets", toy.datasets, "--config", config, "--chunk-size", 200, "--workers", 1)
    with running(
        *(TESTS.parent / "run.py", "toy", *options, "--out", out),
        env=environment(toy.folder / "site"),
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as run:
        wait_until(lambda: len(list(out.rglob("chunks/*.arrow"))) == 2)
        wait_until(lambda: len(toy.chunks_begun()) == 3)
        with pytest.raises(InputError, match="another run"):
            toy.run("run")
        (os.killpg if how == signal.SIGINT else os.kill)(run.pid, how)
        message = run.communicate(timeout=60)[1].decode()
        wait_until(lambda: gone(toy.chunks_begun()[0]))
    assert "Traceback" not in message
    assert how == signal.SIGKILL or (run.returncode, "interrupted" in message) == (130, True)
    (toy.trap / "hang").unlink()
    resumed = selected(toy.run("run", until="select"))
    redone = len(toy.chunks_begun()) - 3
    assert resumed == selected(toy.run("sound", until="select"))
    assert len(toy.chunks_begun()) == 3 + redone + (redone + 2)


def test_ctrl_c_does_not_wait_for_a_training_task():
    with executors.start(Execution("futures", 1)) as pool:
        with pool.stoppable() as executor:
            task = executor.submit(time.sleep, 600)
        assert task.cancelled()


def test_a_killed_local_worker_changes_nothing(toy):
    (toy.trap / "die-once").touch()
    faulty = toy.run("faulty", "futures", workers=1, until="select")
    assert len(set(toy.chunks_begun())) == 2
    assert selected(faulty) == selected(toy.run("sound", until="select"))


def test_a_chunk_that_always_kills_its_worker_is_named(toy, monkeypatch):
    monkeypatch.setattr("rarefind.workflow.local_processes._ATTEMPTS", 1)
    (toy.trap / "die").touch()
    with pytest.raises(InputError, match=r"_gamma\.root, entries \d+ to \d+: .* code -9.* memory"):
        toy.run("run", "futures", workers=1)


def test_a_local_task_is_given_up_after_three_workers_and_the_pool_goes_on():
    with executors.start(Execution("futures", 1)) as pool:
        with pytest.raises(InputError, match="3 times"):
            pool.executor.submit(signal.raise_signal, signal.SIGKILL).result()
        assert pool.executor.submit(os.getenv, "OMP_NUM_THREADS").result() == "1"
        assert pool.side_by_side(threads=10_000) == 1


@contextmanager
def files_up_to(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_full_disk_stops_a_run_which_then_resumes(toy, refusal, monkeypatch):
    expected = outcome(toy.run("sound", trap=""))
    monkeypatch.setattr("rarefind.workflow.cli.app", lambda **_: toy.run("run", trap=""))
    with files_up_to(10_000):
        assert "Free some space" in refusal()
    assert list(toy.folder.glob("driver-only/run/stages/*.partial/*/chunks/*.arrow"))
    assert outcome(toy.run("run", trap="")) == expected


def test_a_full_disk_gets_a_message_that_blames_no_input(toy, refusal):
    arguments = ["features", str(toy.folder / "phi_gamma.root"), "--out", str(toy.folder / "j.pq")]
    app(arguments, standalone_mode=False)
    earlier = (toy.folder / "j.pq").read_bytes()
    with files_up_to(8000):
        message = refusal(*arguments)
    assert "Free some space" in message
    assert "phi_gamma" not in message
    assert (toy.folder / "j.pq").read_bytes() == earlier
    with pytest.raises(OSError, match="space"), blaming("events.root"):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def test_a_setting_or_a_file_redoes_only_what_depends_on_it(toy, capsys):
    def redone(**settings):
        toy.run("run", chunk_size=10_000, **settings)
        return re.findall(r"^(\w+) \.\.\.", capsys.readouterr().err, re.MULTILINE)

    assert redone() == ["select", "train", "report"]
    assert redone(device="cpu") == []
    assert redone(seed=1) == ["train", "report"]
    shutil.copy(toy.folder / "phi_gamma.root", toy.folder / "jpsi_gamma.root")
    assert redone() == ["select", "train", "report"]


def test_nothing_is_kept_of_a_file_that_changes_during_the_run(toy, monkeypatch):
    path, aside = toy.folder / "jpsi_gamma.root", toy.folder / "aside.root"

    def swap(_):
        if not aside.exists():
            path.rename(aside)
            shutil.copy(toy.folder / "phi_gamma.root", path)

    with monkeypatch.context() as patch:
        patch.setattr(select, "spring", swap)
        with pytest.raises(InputError, match=r"jpsi_gamma\.root changed during the run"):
            toy.run("run", until="select")
    aside.replace(path)
    assert selected(toy.run("run", until="select")) == selected(toy.run("sound", until="select"))


def test_a_killed_simulation_leaves_no_program_and_no_folder(tmp_path):
    for folder in ("bin", "cards", "tmp"):
        (tmp_path / folder).mkdir()
    (program := tmp_path / "bin" / "DelphesPythia8").write_text(
        f"#!/bin/sh\necho $$ > {tmp_path}/pid\nexec sleep 600\n"
    )
    program.chmod(0o755)
    script = (
        "from rarefind.simulation import programs\n"
        "with programs.workplace() as place: programs.run(['DelphesPythia8'], None, place)"
    )
    env = environment() | {"RAREFIND_DELPHES": str(tmp_path), "TMPDIR": str(tmp_path / "tmp")}
    with running("-c", script, env=env) as run:
        pid = wait_until(lambda: contents(tmp_path, "pid").get(Path("pid")))
        assert len(list(tmp_path.glob("tmp/*"))) == 1
        run.kill()
        wait_until(lambda: gone(pid), 20)
    assert list(tmp_path.glob("tmp/*")) == []


def test_an_edited_result_is_neither_replaced_nor_removed(toy):
    out = toy.run("run", members=2)
    [edited, *_] = sorted(out.glob("models/net*.json"), reverse=True)
    edited.write_text("mine")
    with pytest.raises(InputError, match=rf"{edited.name} has changed since it was written"):
        toy.run("run", members=2)
    toy.run("run", members=1)
    assert edited.read_text() == "mine"


def test_a_run_keeps_the_listing_of_samples_in_its_folder(tmp_path):
    run_folder.publish(tmp_path, {"datasets.json": "{}"}, keep_others=True)
    run_folder.publish(tmp_path, {"results.json": "{}"}, "toy")
    assert (tmp_path / "datasets.json").exists()


@pytest.mark.parametrize("command", ["features", "svfit", "skim", "simulate", "limit"])
def test_a_command_replaces_only_its_own_output(command, toy, refusal):
    from workspaces import one_bin  # noqa: PLC0415

    from rarefind.processors.svfit import FIELDS  # noqa: PLC0415

    (toy.folder / "w.json").write_text(json.dumps(one_bin(1, 3, 2)))
    (toy.folder / "pairs.csv").write_text(
        ",".join(FIELDS) + "\n" + ",".join("had" if "type" in each else "1" for each in FIELDS)
    )
    local = ("--executor", "iterative")
    given, out, name = {
        "features": ([toy.folder / "phi_gamma.root"], "jets.parquet", ""),
        "svfit": ([toy.folder / "pairs.csv"], "masses.csv", ""),
        "skim": (["--datasets", toy.datasets, *local], "out", "datasets.json"),
        "simulate": (
            ["d-radiative", "--samples", "kl_e_nu", "--events", 5, *local],
            "out",
            "datasets.json",
        ),
        "limit": ([toy.folder / "w.json", *local], "out", "results.json"),
    }[command]
    arguments = list(map(str, [command, *given, "--out", toy.folder / out]))
    (path := toy.folder / out / name).parent.mkdir(exist_ok=True)
    path.write_text("mine")
    assert "was not written by rarefind" in refusal(*arguments)
    assert path.read_text() == "mine"
    if command == "limit":  # Its report takes long, and is published like a search's.
        return
    path.unlink()
    for _ in range(2):
        app(arguments, standalone_mode=False)
    path.write_text("edited")
    assert "has changed since" in refusal(*arguments)
    assert path.read_text() == "edited"
