import contextlib
import os
import signal
import time
from dataclasses import dataclass
from pathlib import Path

import awkward as ak

from rarefind.processors.base import RecordProcessor
from rarefind.workflow.selection import select


@dataclass
class JetSums(RecordProcessor):
    trap: str = ""
    parts = ("event", "jets")

    def rows(self, records):
        if self.trap and len(records):
            spring(Path(self.trap))
        sums = {"ht": ak.sum(records.jets.pt, axis=1), "jets": ak.num(records.jets)}
        return ak.zip({"identity": records.identity, "weight": records.weight, **sums})


def spring(trap):
    """From the third chunk on, act out the fault that a file in the trap names."""
    with (trap / "log").open("a") as log:
        print(os.getpid(), file=log)
    if len((trap / "log").read_text().split()) < 3:
        return
    with contextlib.suppress(FileNotFoundError):
        (trap / "die-once").unlink()
        os.kill(os.getpid(), signal.SIGKILL)
    if (trap / "die").exists():
        os.kill(os.getpid(), signal.SIGKILL)
    if (trap / "hang").exists():
        time.sleep(600)


def run(stage):
    select(stage, JetSums(stage.settings.trap), JetSums(stage.settings.trap))
