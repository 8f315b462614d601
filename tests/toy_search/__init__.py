"""A search that takes a second, with a processor that can be made to fail."""

from rarefind.simulation.recipes import Collider
from rarefind.workflow.search import Preset, Search, Stage
from rarefind.workflow.settings import SearchSettings


class Settings(SearchSettings):
    trap: str = ""
    """A folder in which the processor logs its chunks and looks for a fault to act out."""
    members: int = 1
    toys: int = 0


SEARCH = Search(
    title="Toy",
    presets={"standard": Preset(Settings(), [])},
    collider=Collider(),
    demo_datasets=None,
    check=lambda *_: None,
    stages=(
        Stage("select", "toy_search.select", settings=("trap",)),
        Stage("train", "toy_search.train", ("select",), ("seed", "members")),
        Stage("report", "toy_search.report", ("select", "train"), ("toys",)),
    ),
)
