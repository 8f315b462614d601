import numpy as np

from rarefind.models.examples import Inputs, Shards
from rarefind.models.specs import Job, ModelSpec, Training
from rarefind.workflow.events import read_shards
from rarefind.workflow.trained import Course, member_courses, train_all

EPOCHS = 3


def run(stage):
    [events] = read_shards(stage, lambda _: (1, 0, 0))
    features = np.stack([events.column("ht"), events.column("jets")], axis=1).astype(np.float32)
    path = stage.scratch / "examples.safetensors"
    Inputs.without_images(features).labelled(events.dataset, events.unit_weight).save(path)
    spec = ModelSpec(kind="dnn", features=("ht", "jets"), hidden=(4,))
    course = Course(
        Job(spec, Training(epochs=EPOCHS), stage.settings.seed), Shards((path,), (path,))
    )
    train_all(stage, member_courses("net", course, stage.settings.members), stage.scratch)
