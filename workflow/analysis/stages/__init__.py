"""The stock stages. Each sees only the part of the declaration that its output depends on."""

from ...search import SELECT, Stage

CHECK, TRAIN, SCORE, FILL, FIT, REPORT = "check", "train", "score", "fill", "fit", "report"

STAGES = (
    Stage(CHECK, f"{__name__}.check", settings=("whole",), variations=True),
    Stage(SELECT, f"{__name__}.select", settings=("whole",), using=(CHECK,)),
    Stage(TRAIN, f"{__name__}.train", (SELECT,), ("whole",), cross_sections=True),
    Stage(SCORE, f"{__name__}.score", (SELECT, TRAIN), ("whole",), cross_sections=True),
    Stage(FILL, f"{__name__}.fill", (SELECT, TRAIN), ("whole",), variations=True, using=(CHECK,)),
    Stage(FIT, f"{__name__}.fit", (FILL,), ("whole",), cross_sections=True, variations=True),
    Stage(
        REPORT,
        f"{__name__}.report",
        (SELECT, SCORE, FILL, FIT),
        ("whole",),
        cross_sections=True,
        variations=True,
    ),
)
