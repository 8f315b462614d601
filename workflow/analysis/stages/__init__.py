"""The stock stages. Each sees only the part of the declaration that its output depends on."""

from typing import Any

from ...search import SELECT, Stage
from ...stages import Run
from ..declaration import Declaration

__all__ = ["CHECK", "FILL", "FIT", "REPORT", "SCORE", "SELECT", "STAGES", "TRAIN", "declaration_of"]

CHECK, TRAIN, SCORE, FILL, FIT, REPORT = "check", "train", "score", "fill", "fit", "report"


def _stage(name: str, view: str, *more_settings: str, **options: Any) -> Stage:
    """Return a stage whose settings are properties of :class:`.Views`."""
    return Stage(name, f"{__name__}.{name}", settings=(view, *more_settings), **options)


_NORMALISED = {"cross_sections": True, "variations": True}
STAGES = (
    _stage(CHECK, "for_check", "fitted_variables", variations=True),
    _stage(SELECT, "for_select", using=(CHECK,)),
    _stage(TRAIN, "for_train", after=(SELECT,), cross_sections=True),
    _stage(SCORE, "for_train", after=(SELECT, TRAIN), cross_sections=True),
    _stage(FILL, "for_fill", after=(SELECT,), using=(CHECK, TRAIN), variations=True),
    _stage(FIT, "for_fit", after=(SELECT, TRAIN), using=(FILL,), **_NORMALISED),
    _stage(REPORT, "for_report", after=(SELECT, SCORE, FILL, FIT), using=(CHECK,), **_NORMALISED),
)


def declaration_of(stage: Run[Any]) -> Declaration:
    """Return the declaration, without the settings on which this stage must not depend."""
    declaration: Declaration = next(iter(vars(stage.settings).values())).declaration
    return declaration
