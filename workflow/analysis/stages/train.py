"""The stage ``train``: a network and XGBoost for each fold of each model."""

import hashlib
from typing import Any

from ...run_folder import files_below
from ...stages import Run
from . import declaration_of


def run(stage: Run[Any]) -> None:
    """Publish the models. The histograms are filled again only if those have changed."""
    digest = hashlib.sha256()
    if declaration_of(stage).models:
        from ..learning.training.courses import train_models  # noqa: PLC0415 - It is slow.

        train_models(stage)
        for name in sorted(files_below(stage.public)):
            digest.update(name.encode() + (stage.public / name).read_bytes())
    stage.sum_up(digest.digest())
