"""The names that an expression can use, and the way from its text to a term."""

import copy
import difflib
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from functools import cache

from ..errors import suggest
from .catalogue import EVENTS, Catalogue
from .formula import Formula, PlacedError
from .graph.objects import FileObjects, Objects
from .graph.shared import ExpressionError
from .language.checker import Checker
from .language.corrections import CorrectionFiles
from .language.syntax import parse
from .python_functions.results import function_content
from .term import Term

MOST_NAMES = 100
"""The longest chain of names of which each uses the next."""
_CHAIN: ContextVar[int] = ContextVar("chain of names", default=0)
_PREFIX = f"{EVENTS}."


class Scope:
    """A file's collections and branches, and the names that have been bound on top of them."""

    def __init__(self, catalogue: Catalogue, corrections: CorrectionFiles | None = None) -> None:
        self.catalogue, self.corrections = catalogue, corrections or {}
        self._bound: dict[str, tuple[Callable[[], Term], ...]] = {}
        """All meanings of each name, the latest first."""
        self._collection = cache(self._from_file)

    def with_names(self, names: Mapping[str, Callable[[], Term]]) -> "Scope":
        """Return a scope with more names, each of which is compiled when it is first used.

        A name such as ``events.Jet`` replaces that collection, and so ``events.Jet_pt`` too.
        """
        scope = copy.copy(self)
        scope._bound = self._bound | {  # noqa: SLF001
            name: (cache(term), *self._bound.get(name, ())) for name, term in names.items()
        }
        return scope

    def __contains__(self, name: str) -> bool:
        is_branch = name.startswith(_PREFIX) and name[len(_PREFIX) :] in self.catalogue.branches
        return name in self._bound or self._is_collection(name) or is_branch

    def _is_collection(self, name: str) -> bool:
        return name != EVENTS and name in self.catalogue.collections

    def _from_file(self, name: str) -> Term:
        collection = self.catalogue.collections[name]
        return Term(FileObjects(name, tuple(collection.fields.items()), collection.is_list))

    def term(self, name: str) -> Term:
        """Return what ``jets``, ``events.Jet``, ``events.Jet_pt`` or a bound name means."""
        if name in self._bound:
            return self._bound[name][0]()
        if self._is_collection(name):
            return self._collection(name)
        if name not in self:
            raise ExpressionError(self._unknown(name))
        collection, field = self.catalogue.branches[name.removeprefix(_PREFIX)]
        is_replaced = collection.startswith(_PREFIX) and collection in self._bound
        return (self.term(collection) if is_replaced else self._collection(collection)).field(field)

    def hidden_objects(self, name: str) -> Objects | None:
        """Return the latest meaning of a name that gives objects, though a number may hide it."""
        for meaning in self._bound.get(name, ()):
            if isinstance(content := meaning().content, Objects):
                return content
        objects = self._collection(name).content if self._is_collection(name) else None
        return objects if isinstance(objects, Objects) else None

    def hint(self, name: str) -> str | None:
        """Return what the file says about a name that is not in scope, if anything."""
        if name == EVENTS:
            return "Name one of the file's branches or collections, as in events.Jet."
        if _PREFIX + name in self:
            return f"The file's own branches start with 'events.', so write {_PREFIX}{name}."
        return self.catalogue.absent.get(name)

    def _unknown(self, name: str) -> str:
        names = [*self._bound, *filter(self._is_collection, self.catalogue.collections)]
        names = [key for key in names if "[" not in key]  # Those only hold a list by itself.
        in_file = [key.removeprefix(_PREFIX) for key in names if key.startswith(_PREFIX)]
        in_file += self.catalogue.branches
        if name.startswith(_PREFIX):
            branch = name.removeprefix(_PREFIX)
            mend = self.hint(name) or suggest(branch, in_file, most=3)
            return f"The file has no branch or collection {branch!r}. {mend}"
        plain = [key for key in names if not key.startswith(_PREFIX)]
        by_lower_case = {key.lower(): key for key in plain} | {
            key.lower(): _PREFIX + key for key in in_file if key.lower() not in plain
        }
        if close := difflib.get_close_matches(name.lower(), by_lower_case):
            mend = f"Did you mean {' or '.join(repr(by_lower_case[key]) for key in close)}?"
        else:
            mend = f"Valid names: {', '.join([*plain, _PREFIX + 'NAME'])}."
        return f"There is no name {name!r}. {self.hint(name) or mend}"

    def compile(self, formula: Formula) -> Term:
        """Check an expression. A mistake raises a PlacedError that shows where it is."""
        too_long = PlacedError(
            f"This goes through more than {MOST_NAMES} names that each use the next, or a name "
            "uses itself.",
            formula.place,
        )
        if _CHAIN.get() > MOST_NAMES:
            raise too_long
        token = _CHAIN.set(_CHAIN.get() + 1)
        try:
            return self._compile(formula)
        except RecursionError:
            raise too_long from None
        finally:
            _CHAIN.reset(token)

    def _compile(self, formula: Formula) -> Term:
        if not isinstance(formula.source, str):
            try:
                return Term(function_content(formula.source, self), formula)
            except ExpressionError as error:
                raise PlacedError(str(error), formula.place) from error.__cause__
        checker = Checker(parse(formula.source, formula.place), self)
        # Names go first, so that Python's stack holds only one expression's tree at a time.
        for name in checker.parsed.names():
            if name.id in self._bound:
                with checker.blaming(name):
                    self.term(name.id)
        return Term(checker.value(checker.parsed.tree), formula)
