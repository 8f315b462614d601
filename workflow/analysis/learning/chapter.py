"""What the models add to the report."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from ....models.sculpting import Sculpting
from ....stats.roc import Estimate
from ...figures import Drawing
from ...page import Picture, Section, Table
from ...stages import Run
from ...wording import ABSENT, with_error
from ..declaration import DeclaredModel
from ..declaration.models import LEARNERS
from ..reporting.chapter import Chapter
from ..stages import SCORE, declaration_of
from .assessment import figures
from .assessment.performance import Performance
from .inputs import label_of
from .names import TITLES

_ALARMING = 0.001
"""A p-value below which the summary has a warning."""


class _Figure(NamedTuple):
    caption: str
    drawing: Drawing


def learning_chapter(stage: Run[Any]) -> Chapter | None:
    """Return each model's performance, checks and figures, or ``None`` without models."""
    if not (models := declaration_of(stage).models):
        return None
    measured = {name: Performance.model_validate(stage.load(SCORE)[name]) for name in models}
    shown = {name: dict(_figures(name, models[name], measured[name])) for name in models}

    def sections(files: Mapping[str, Path]) -> list[Section]:
        return [
            Section(
                f"The model {name}",
                _paragraphs(name, model, measured[name]),
                list(_tables(measured[name])),
                [Picture(figure.caption, files[stem]) for stem, figure in shown[name].items()],
            )
            for name, model in models.items()
        ]

    unpublished: dict[str, set[str]] = {learner: {"curves"} for learner in LEARNERS}
    results = {name: measured[name].model_dump(mode="json", exclude=unpublished) for name in models}
    return Chapter(
        sections,
        {stem: figure.drawing for stems in shown.values() for stem, figure in stems.items()},
        [line for name in models for line in _summary(name, models[name], measured[name])],
        {"models": results},
    )


def _summary(name: str, model: DeclaredModel, performance: Performance) -> Iterator[str]:
    figure = "a resolution" if model.regresses else "an AUC"
    network, trees = (
        _stated(learner.resolution or learner.auc) for learner in performance.learners.values()
    )
    yield f"The model {name} has {figure} of {network} with its network and {trees} with XGBoost."
    cuts = [cut.flattened for cut in performance.learners[model.use].sculpting]
    if any(sculpting and sculpting.p_value < _ALARMING for sculpting in cuts):
        yield (
            f"A cut on {name} still changes the background's shape in "
            f"{label_of(model.flat_in or '')}. See the model's table of sculpting."
        )


def _paragraphs(name: str, model: DeclaredModel, performance: Performance) -> list[str]:
    events = " and ".join(
        f"{count:,} {kind}" for kind, count in performance.events.items() if count
    )
    paragraphs = [
        f"The name {name} stands for the {TITLES[model.use]} model. Its {events} events are cut "
        f"into {performance.folds} folds, and each fold is scored by a model that has not seen it. "
        "Overtraining therefore costs sensitivity, but biases no yield.",
        "The backgrounds are weighted as expected, and all signal points equally. The errors are "
        "those of the scored events, without the scatter between trainings.",
    ]
    if model.flat_in is not None:
        paragraphs.append(
            f"The score is the share of the background that lies below an event with the same "
            f"{label_of(model.flat_in)}."
        )
    return paragraphs


def _tables(performance: Performance) -> Iterator[Table]:
    learners, titles = performance.learners.values(), [TITLES[learner] for learner in LEARNERS]
    rows: dict[str, list[str]] = {}
    for learner in learners:
        figures_of_learner = {
            "AUC": learner.auc,
            "AUC on training events": learner.train_auc,
            **{
                f"Rejection at {share:.0%} efficiency": at
                for share, at in learner.rejection.items()
            },
            "Bias": learner.bias,
            "Resolution": learner.resolution,
            "Resolution on training events": learner.train_resolution,
        }
        for label, estimate in figures_of_learner.items():
            if estimate:
                rows.setdefault(label, []).append(_stated(estimate))
        for label, check in learner.overtraining.items():
            rows.setdefault(f"Overtraining p-value, {label}", []).append(f"{check.p_value:.2g}")
    caption = "Out of fold. A figure that rests on fewer than 25 effective events is a 95% bound."
    yield Table(caption, ["", *titles], [[label, *cells] for label, cells in rows.items()])
    if len(signals := performance.network.auc_by_signal) > 1:
        by_signal = [
            [signal, *(_stated(learner.auc_by_signal[signal]) for learner in learners)]
            for signal in signals
        ]
        yield Table("The AUC of each signal point.", ["signal", *titles], by_signal)
    if performance.network.sculpting:
        yield Table(
            "Sculpting: the Jensen-Shannon divergence, in bits, between the background's shapes "
            "before and after a cut, and the p-value of a flat efficiency.",
            ["background kept", "before flattening", "after flattening"],
            [
                [
                    f"{cut.background_efficiency:.0%}, {title}",
                    *map(_sculpted, (cut.raw, cut.flattened)),
                ]
                for title, learner in zip(titles, learners, strict=True)
                for cut in learner.sculpting
            ],
        )


def _figures(
    name: str, model: DeclaredModel, performance: Performance
) -> Iterator[tuple[str, _Figure]]:
    def figure(kind: str, caption: str, draw: Any, *arguments: str) -> tuple[str, _Figure]:
        return f"model-{name}-{kind}", _Figure(
            caption, partial(draw, name, performance, *arguments)
        )

    if model.target is not None:
        caption = "The spread and the mean of the prediction minus the target."
        yield figure("residuals", caption, figures.draw_residuals, label_of(model.target))
    else:
        caption = "The ROC curves, as far as 25 effective background events pass."
        yield figure("roc", caption, figures.draw_roc)
    caption = (
        "What is lost if one input is shuffled. Correlated inputs can stand in for each other."
    )
    yield figure("ranking", caption, figures.draw_ranking)
    for key in LEARNERS:
        caption = f"Training events and unseen events, for the {TITLES[key]} model."
        yield figure(f"overtraining-{key}", caption, figures.draw_overtraining, key)
    for key, learner in performance.learners.items():
        if model.flat_in is not None and learner.curves.efficiencies:
            caption = f"The share of the background that cuts on the {TITLES[key]} model keep."
            protected = label_of(model.flat_in)
            yield figure(f"sculpting-{key}", caption, figures.draw_sculpting, key, protected)
    for key in LEARNERS:
        caption = f"The losses of the {TITLES[key]} model. The least in validation is kept."
        yield figure(f"loss-{key}", caption, figures.draw_losses, key)


def _stated(estimate: Estimate | None) -> str:
    return with_error(estimate.value, estimate.error) if estimate else ABSENT


def _sculpted(sculpting: Sculpting | None) -> str:
    if sculpting is None:
        return "too few events"
    return f"{with_error(sculpting.divergence, sculpting.error)}, p = {sculpting.p_value:.2g}"
