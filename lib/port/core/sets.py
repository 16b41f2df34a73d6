"""Join sets that share a member: the connected components of a graph."""

from collections.abc import Hashable, Iterable
from typing import TypeVar

T = TypeVar("T", bound=Hashable)


def connected(sets: Iterable[set[T]]) -> list[set[T]]:
    owner: dict[T, set[T]] = {}
    for members in sets:
        touched = {id(owner[each]): owner[each] for each in members if each in owner}
        largest = max(touched.values(), key=len) if touched else set()
        for group in (members, *touched.values()):
            if group is not largest:
                largest |= group
                owner.update(dict.fromkeys(group, largest))
    return list({id(group): group for group in owner.values()}.values())
