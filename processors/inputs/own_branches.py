"""Groups a file's branches into the collections of ``events.X``."""

import re
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, field

from ..expressions.catalogue import EVENTS, Field
from ..jagged import Vector
from .objects import Column, Objects
from .recipes import Recipe, items_beside, only_item, values_of
from .storage import BranchTypes

_JOINT = re.compile(r"[._]")
_MOMENTA = ("pt", "px", "et")
_COUNTER_NAMES = ("n{}", "n_{}", "{}_n", "{}_size", "{}")


@dataclass
class OwnBranches:
    """A file's collections by their spelling, and the column that each of its branches is."""

    collections: dict[str, Objects] = field(default_factory=dict)
    branches: dict[str, Field] = field(default_factory=dict)
    absent: dict[str, str] = field(default_factory=dict)

    def collection(self, prefix: str) -> Objects | None:
        """Return ``events.PREFIX``, as the origin of identified objects."""
        name = f"{EVENTS}.{prefix}"
        objects = self.collections.get(name)
        return objects and Objects(objects.fields, objects.offsets, origin=name)

    def recipe(self, branch: str) -> Recipe[Vector]:
        """Return the values of a branch, checked against the others of its collection."""
        collection, name = self.branches[branch]
        return self.collections[collection][name]


def group_branches(
    types: BranchTypes, spellings: Mapping[str, str], singles: Container[str] = ()
) -> OwnBranches:
    """Return the collections of a file.

    Parameters
    ----------
    types
        The file's branches.
    spellings
        The branch that each name after ``events.`` means.
    singles
        The prefixes whose lists have one item, and so stand for one object.

    """
    own = OwnBranches()
    usable = {name: branch for name, branch in spellings.items() if types[branch].kind}
    for name in spellings.keys() - usable.keys():
        reason = f"The branch {name} holds neither a number nor a list of numbers."
        own.absent[f"{EVENTS}.{name}"] = own.absent[f"{EVENTS}.{name.replace('_', '.', 1)}"] = (
            reason
        )
    groups = _by_prefix(types, usable)
    for prefix, members in groups.items():
        _add_collection(own, types, prefix, members, is_single=prefix in singles)
    scalars = {}
    for name, branch in usable.items():
        if name in own.branches or name in groups:
            continue
        if types[branch].is_list:
            _add_lone_list(own, types, name, branch)
        else:
            scalars[name] = _column(types, branch, values_of(branch))
            own.branches[name] = Field(EVENTS, name)
    own.collections[EVENTS] = Objects(scalars)
    own.branches = {name: own.branches[name] for name in usable if name in own.branches}
    for name in [name for name in own.branches if "." in name]:
        own.branches.setdefault(name.replace(".", "_"), own.branches[name])
    return own


def _by_prefix(
    types: BranchTypes, usable: Mapping[str, str]
) -> dict[str, dict[str, tuple[str, str]]]:
    """Return the spelling and the branch of each field of each collection, short prefixes first."""
    counters = {branch.counter for branch in types.values()}
    dotted = {name.partition(".")[0] for name in usable if "." in name}
    groups: dict[str, dict[str, tuple[str, str]]] = {}
    for name, branch in usable.items():
        for prefix, leaf in _splits(name) if branch not in counters else ():
            # The trigger HLT_Mu17 stays a branch beside HLT_Mu17_Mu8.
            if prefix not in usable or prefix in dotted:
                groups.setdefault(prefix, {}).setdefault(leaf, (name, branch))
    return {
        prefix: members
        for prefix, members in sorted(groups.items(), key=lambda item: len(_JOINT.findall(item[0])))
        if not _JOINT.search(prefix)
        or prefix in dotted
        or _momentum(members)
        or any(_is_counter_of(types[branch].counter, prefix) for _, branch in members.values())
    }


def _splits(name: str) -> Iterator[tuple[str, str]]:
    """Yield each way to read a name as a prefix and a field."""
    if "." in name:
        prefix, _, leaf = name.partition(".")
        yield prefix, leaf.replace(".", "_")
        return
    for joint in _JOINT.finditer(name, 1, len(name) - 1):
        yield name[: joint.start()], name[joint.end() :]


def _momentum(members: Mapping[str, object]) -> str | None:
    return next((leaf for word in _MOMENTA for leaf in members if leaf.lower() == word), None)


def _is_counter_of(counter: str, prefix: str) -> bool:
    return bool(counter) and counter.lower() in {
        pattern.format(prefix.lower()) for pattern in _COUNTER_NAMES
    }


def _add_collection(
    own: OwnBranches,
    types: BranchTypes,
    prefix: str,
    members: Mapping[str, tuple[str, str]],
    *,
    is_single: bool,
) -> None:
    collection = f"{EVENTS}.{prefix}"
    lists = {leaf: member for leaf, member in members.items() if types[member[1]].is_list}
    is_list = bool(lists) and (_momentum(lists) is not None or _momentum(members) is None)
    if not is_list:
        kept = {leaf: member for leaf, member in members.items() if leaf not in lists}
        recipes = {leaf: values_of(branch) for leaf, (_, branch) in kept.items()}
        offsets, followers = None, kept
    elif is_single:
        kept = followers = lists
        offsets, recipes = None, {leaf: only_item(branch) for leaf, (_, branch) in kept.items()}
    else:
        momentum = _momentum(lists)
        model = lists[momentum or next(iter(lists))][1]
        counter = types[model].counter
        counted = {
            leaf: member for leaf, member in lists.items() if types[member[1]].counter == counter
        }
        # Without a counter of the collection, only the values show which lists belong together.
        kept = counted if _is_counter_of(counter, prefix) and len(counted) > 1 else lists
        followers = kept if momentum else counted if counter else {}
        offsets = _offsets_of(types, model)
        recipes = {
            leaf: values_of(branch) if counter and leaf in counted else items_beside(branch, model)
            for leaf, (_, branch) in kept.items()
        }
    columns = {leaf: _column(types, branch, recipes[leaf]) for leaf, (_, branch) in kept.items()}
    own.collections[collection] = Objects(columns, offsets)
    own.branches |= {name: Field(collection, leaf) for leaf, (name, _) in followers.items()}
    for leaf in members.keys() - kept.keys():
        own.absent[f"{collection}.{leaf}"] = (
            f"{members[leaf][0]} does not have a value for each object of {collection}. Write "
            f"{EVENTS}.{members[leaf][0]}."
        )


def _add_lone_list(own: OwnBranches, types: BranchTypes, name: str, branch: str) -> None:
    """Put a list into a collection that no expression can spell, with others of its counter."""
    collection = f"{EVENTS}[{types[branch].counter or name}]"
    earlier = own.collections.get(collection) or Objects({}, _offsets_of(types, branch))
    fields = {**earlier.fields, name: _column(types, branch, values_of(branch))}
    own.collections[collection] = Objects(fields, earlier.offsets)
    own.branches[name] = Field(collection, name)


def _offsets_of(types: BranchTypes, branch: str) -> Recipe[Vector]:
    return Recipe((types[branch].counter or branch,), lambda reader: reader.offsets(branch))


def _column(types: BranchTypes, branch: str, recipe: Recipe[Vector]) -> Column:
    return Column(types[branch].kind or "float", recipe)
