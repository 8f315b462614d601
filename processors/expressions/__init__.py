"""The expression language of declared searches: parsed, checked against a file, and compiled.

A :class:`Scope` checks a :class:`Formula` and gives a :class:`Term`. A :class:`Frame` evaluates
terms for the events of a :class:`Source`.
"""

from .catalogue import Catalogue, Collection, Field, Kind, Source
from .formula import Formula, Place, PlacedError
from .frame import Frame
from .language.corrections import CorrectionFiles, named_corrections
from .language.syntax import syntax_tree
from .scope import Scope
from .term import Term, Values, computed, scaled, with_fields

__all__ = [
    "Catalogue",
    "Collection",
    "CorrectionFiles",
    "Field",
    "Formula",
    "Frame",
    "Kind",
    "Place",
    "PlacedError",
    "Scope",
    "Source",
    "Term",
    "Values",
    "computed",
    "named_corrections",
    "scaled",
    "syntax_tree",
    "with_fields",
]
