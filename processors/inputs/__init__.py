"""Gives expressions the events of any file: its own branches, and its identified objects."""

from .agreement import check_objects_agree
from .coffea_events import events_source, lazy_branches
from .opening import bytes_per_event, chunk_source, open_input
from .source import BranchSource

__all__ = [
    "BranchSource",
    "bytes_per_event",
    "check_objects_agree",
    "chunk_source",
    "events_source",
    "lazy_branches",
    "open_input",
]
