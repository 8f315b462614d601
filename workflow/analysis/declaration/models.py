"""The sections ``[models.NAME]``."""

from ....processors.cuts import Section
from .expression import Expression


class DeclaredModel(Section):
    """A network, with XGBoost beside it. Its name stands for its score."""

    inputs: tuple[Expression, ...] = ()
    flat_in: Expression | None = None
