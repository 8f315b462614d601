"""Splits ``weight`` into the generator's part, whose sum normalises a sample, and all else."""

import ast
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

from .....processors import nanoaod, skim
from .....processors.expressions import Formula, Scope, Term, syntax_tree
from .....processors.expressions.catalogue import EVENTS, OBJECTS, Catalogue, Field
from .....processors.expressions.formula import PlacedError
from ...declaration import Declaration
from ...sample import Sample
from ..eras import formula_for

_SCALE_FACTOR = re.compile(
    r"(?i:scale_?fac|pile_?up|pu_?weight|b_?tag|prefir|k_?fac|(?<![a-z])sf(?![a-z]))|SF"
)
_AS_SCALE_FACTOR = 'Give scale factors under [[events.scale_factors]], as in value = "events.X".'


@dataclass(frozen=True)
class EventWeight:
    """The factors of a simulated event's weight, before ``[[events.scale_factors]]``."""

    generator: tuple[Term, ...] | None = ()
    """Their product is summed to normalise the sample. None stands for the file's own weight."""
    others: tuple[Term, ...] = ()
    description: str = "the number of events"
    is_files_own: bool = True
    """Whether the generator's part is the weight of which the file and the metadata state sums."""

    @classmethod
    def of(cls, declaration: Declaration, scope: Scope, sample: Sample) -> Self:
        """Return a sample's weight, or raise if it is not clear what normalises the sample."""
        catalogue = scope.catalogue
        if declaration.weight is None:
            if catalogue.weight_doubt:
                raise PlacedError(catalogue.weight_doubt, ("weight",))
            return (
                cls(None, (), "the sum of the generator's weights") if catalogue.weight else cls()
            )
        formula = formula_for(declaration.weight, sample, ("weight",))
        whole = scope.compile(formula)
        if whole.is_list or whole.is_object:
            raise PlacedError(
                "A weight is one number for each event. For a product over objects, use "
                "[[events.scale_factors]].",
                formula.place,
            )
        factors = _Splitter(declaration, scope, sample, formula).factors()
        generator = _generators_part(factors, catalogue, sample, formula)
        is_own = [factor.is_branch for factor in generator] == [True] or not generator
        _check_sum_applies(generator, catalogue, sample, formula, is_plain=is_own)
        summed = " * ".join(factor.text for factor in generator)
        return cls(
            tuple(factor.term for factor in generator),
            tuple(factor.term for factor in factors if not any(factor is g for g in generator)),
            f"the sum of {summed}" if generator else cls.description,
            is_own
            and (sample.has_stated_sum or _branches(generator) == {catalogue.weight} - {None}),
        )


class _Factor(NamedTuple):
    text: str
    term: Term
    is_branch: bool = False
    """Whether it is a branch, or an item of one, as it stands."""
    is_looked_up: bool = False
    """Whether it calls ``correction``."""


@dataclass(frozen=True)
class _Splitter:
    """Takes a product apart, and with it the products that it names from ``[define]``."""

    declaration: Declaration
    scope: Scope
    sample: Sample
    formula: Formula

    def factors(self) -> list[_Factor]:
        if (tree := syntax_tree(self.formula)) is None:
            return [_Factor("the function", self.scope.compile(self.formula))]
        return list(self._split(tree, frozenset()))

    def _split(self, node: ast.expr, opened: frozenset[str]) -> Iterator[_Factor]:
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult):
            yield from self._split(node.left, opened)
            yield from self._split(node.right, opened)
        elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div):
            yield from self._split(node.left, opened)
            yield self._factor(ast.BinOp(ast.Constant(1), ast.Div(), node.right))
        elif isinstance(node, ast.Name) and (meaning := self._same_meaning(node.id, opened)):
            yield from self._split(meaning, opened | {node.id})
        else:
            yield self._factor(node)

    def _same_meaning(self, name: str, opened: Collection[str]) -> ast.expr | None:
        """Return a name's definition, unless later names have changed what that would mean."""
        if name in opened or (meaning := self._definition(name)) is None:
            return None
        names = list(self.declaration.define)
        replaced = set(names[names.index(name) :]) & _names_in(meaning)
        if replaced and self._reads_generator(self.scope.term(name)):
            raise PlacedError(
                f"{name!r} uses {min(replaced)!r}, which [define] replaces later. Write the "
                "generator's weight here as a factor of its own.",
                self.formula.place,
            )
        return None if replaced else meaning

    def _reads_generator(self, term: Term) -> bool:
        return self.scope.catalogue.weight in term.reads

    def _definition(self, name: str) -> ast.expr | None:
        if name not in self.declaration.define:
            return None
        return syntax_tree(
            formula_for(self.declaration.define[name], self.sample, ("define", name))
        )

    def _factor(self, node: ast.expr) -> _Factor:
        text, names, waiting = ast.unparse(node), set[str](), _names_in(node)
        while waiting:
            names.add(name := waiting.pop())
            waiting |= _names_in(self._definition(name)) - names
        term = self.scope.compile(Formula(text, self.formula.place))
        is_branch = bool(re.fullmatch(rf"{EVENTS}(\.\w+)+(\[\d+\])?", text))
        return _Factor(text, term, is_branch, "correction" in names)


def _names_in(node: ast.expr | None) -> set[str]:
    return {part.id for part in ast.walk(node) if isinstance(part, ast.Name)} if node else set()


def _branches(factors: Collection[_Factor]) -> set[Field]:
    return {field for factor in factors for field in factor.term.reads if field.name}


def _generators_part(
    factors: list[_Factor], catalogue: Catalogue, sample: Sample, formula: Formula
) -> list[_Factor]:
    """Return the factors that stand for the generator's weight. A cut or a constant never does."""
    numbers = [factor for factor in factors if factor.term.kind != "bool" and _branches([factor])]
    if of_file := [factor for factor in numbers if catalogue.weight in factor.term.reads]:
        if len(_branches(of_file)) > 1 or any(factor.is_looked_up for factor in of_file):
            raise PlacedError(
                "This mixes the generator's weight with other values, so it is not clear whose "
                "sum normalises the sample. Write it as a product, with the generator's weight as "
                f"one factor. {_AS_SCALE_FACTOR}",
                formula.place,
            )
        return of_file
    plain = [
        factor
        for factor in numbers
        if not factor.is_looked_up and not _uses_objects(factor.term, catalogue)
    ]
    if sample.has_stated_sum or not plain:
        return plain
    listed = " * ".join(factor.text for factor in plain)
    if len(_branches(plain)) > 1:
        raise PlacedError(
            f"It is not clear which part of {listed} is the generator's weight, whose sum "
            "normalises the sample. Keep only that here, or give each dataset's sum_genweights. "
            f"{_AS_SCALE_FACTOR}",
            formula.place,
        )
    if _SCALE_FACTOR.search(listed):
        raise PlacedError(
            f"{listed} looks like a scale factor, but would replace the generator's weight, and "
            f"its mean would be normalised away. {_AS_SCALE_FACTOR}",
            formula.place,
        )
    return plain


def _uses_objects(term: Term, catalogue: Catalogue) -> bool:
    for name in {field.collection for field in term.reads} - {EVENTS}:
        fields = {field.lower() for field in catalogue.collections[name].fields}
        if name in OBJECTS or not fields.isdisjoint({"pt", "px", "et", "met"}):
            return True
    return False


def _check_sum_applies(
    generator: list[_Factor],
    catalogue: Catalogue,
    sample: Sample,
    formula: Formula,
    *,
    is_plain: bool,
) -> None:
    """Raise if the sample is normalised by a stated sum of other weights than these."""
    branches = _branches(generator)
    if catalogue.weight is None or (is_plain and branches == {catalogue.weight}):
        return
    if catalogue.format == skim.FORMAT:
        raise PlacedError(
            "A skim states the sum of its own weights, so keep events.weight as a factor.",
            formula.place,
        )
    # A flat file's sum may well be that of another branch, as NanoAOD's never is.
    is_other_branch = branches - {catalogue.weight} and catalogue.format != nanoaod.FORMAT
    if sample.has_stated_sum and not is_other_branch:
        raise PlacedError(
            f"Dataset {sample.name!r} is normalised by sum_genweights, the sum of the generator's "
            "weights, but this replaces them. Keep the generator's weight as a factor, or remove "
            "sum_genweights if no event was skimmed away.",
            formula.place,
        )
