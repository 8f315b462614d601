"""Reads whole files through the sources that expressions use."""

import awkward as ak
import numpy as np

from rarefind.processors.expressions.catalogue import Field
from rarefind.processors.inputs import chunk_source, open_input
from rarefind.processors.layout import STOCK


class Whole:
    """All chunks of a file."""

    def __init__(self, path, layout=STOCK, size=10**9, tree=None):
        self.file = open_input(str(path), tree, layout)
        self.sources = [chunk_source(chunk) for chunk in self.file.chunks(size)]
        self.catalogue = self.sources[0].catalogue

    def __getitem__(self, spelling):
        """Return the values of `jets.pt` or `events.Jet_pt`, as lists."""
        branch = self.catalogue.branches.get(spelling.removeprefix("events."))
        column = branch or Field(*spelling.rsplit(".", 1))
        return [row for source in self.sources for row in nested(source, column).tolist()]

    def identity(self):
        return np.concatenate([source.identity() for source in self.sources])

    def weight(self):
        return np.concatenate([source.weight() for source in self.sources])


def nested(source, column):
    values = source.column(column)
    assert values.dtype.isnative
    assert values.flags.c_contiguous
    if not source.catalogue.collections[column.collection].is_list:
        assert len(values) == len(source)
        return ak.Array(values)
    offsets = source.offsets(column.collection)
    assert (offsets.dtype, offsets[0], offsets[-1]) == (np.int64, 0, len(values))
    return ak.unflatten(values, np.diff(offsets))
