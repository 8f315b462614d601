"""Recognises a file's format, and adds its identified objects to its own branches."""

from ... import delphes as delphes_reader
from ... import ntuple as ntuple_reader
from ... import skim as skim_reader
from ...bes3 import dst
from ...errors import InputError
from ...layout import Layout
from ...readers import recognise
from ..objects import Offer
from ..own_branches import OwnBranches, group_branches
from ..storage import BranchTypes
from . import delphes, flat, nanoaod, skims


def read_as_known_format(types: BranchTypes, layout: Layout) -> tuple[OwnBranches, Offer]:
    """Return a file's own collections, and what its format makes of them."""
    try:
        reader = recognise(types, layout)
    except InputError:
        reader = None
    if reader is dst:
        raise InputError(
            "This is a BESIII DST, whose objects are no plain branches. `rarefind skim` turns it "
            "into a file that a declared search can read."
        )
    if reader is skim_reader:
        own = group_branches(types, skims.spellings(types))
        return own, skims.skim_offer(types, own, layout)
    spellings = {name: name for name in types}
    if reader is delphes_reader:
        own = group_branches(types, spellings, delphes.single_objects(types))
        return own, delphes.offer(types, own, layout)
    own = group_branches(types, spellings)
    if reader is ntuple_reader:
        return own, skims.mapped_offer(types, own, layout)
    offer = flat.offer(types, own, layout)
    if reader or nanoaod.is_slimmed(types):
        nanoaod.add_objects(offer, types, own, layout)
    return own, offer
