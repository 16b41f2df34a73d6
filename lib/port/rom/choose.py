"""Which catalogued set a container holds, or comes closest to."""

import functools
from collections import defaultdict
from collections.abc import Iterator

import attrs

from port.core.errors import RomError
from port.core.words import some
from port.rom.catalogue import Catalogue, KnownSet
from port.rom.containers import Container, Member
from port.rom.layout import Checksum, Part, file_stem

_SMALL = ("program", "key")
_LARGEST_PROGRAM_FILE = 0x80000  # usually; larger ones are found by the second, thorough look


@attrs.frozen
class Choice:
    known: KnownSet
    equally_close: tuple[str, ...] = ()
    other_sets: tuple[str, ...] = ()


@attrs.frozen
class _Fit:
    known: KnownSet
    # Files found; of those, by hash, and by their exact name; own files not found, negated.
    score: tuple[int, int, int, int]
    program: frozenset[Member]
    whole: bool  # no program file is lacking, apart from the parent's


def choose_set(container: Container, catalogue: Catalogue, wanted: str | None) -> Choice | None:
    """None if nothing in the container has a catalogued hash or name."""
    if wanted:
        return Choice(catalogue.get(wanted))
    fits = _Evidence(container, catalogue, hash_all=False).fits()
    if container.is_folder and not (fits and fits[0].whole):
        fits = _Evidence(container, catalogue, hash_all=True).fits()
    if not fits:
        return None

    best = fits[0]
    rivals = [fit for fit in fits if fit.whole and fit.program - best.program]
    if not rivals:
        ties = (fit.known.name for fit in fits[1:] if fit.score == best.score)
        return Choice(best.known, equally_close=tuple(ties))

    # A merged archive. Its name says which set is meant, as it does for MAME.
    held = sorted(fit.known.name for fit in [best, *rivals])
    named = catalogue.sets.get(container.stem)
    if named is None or named.family not in {fit.known.family for fit in [best, *rivals]}:
        raise RomError(
            f"{container.given} holds {len(held)} sets: {some(held, 20)}",
            "Choose one with --set NAME, or give the archive that set's name.",
        )
    return Choice(named, other_sets=tuple(name for name in held if name != named.name))


class _Evidence:
    """Unless `hash_all` is set, a loose file is read only if it could be a program or a key."""

    def __init__(self, container: Container, catalogue: Catalogue, *, hash_all: bool) -> None:
        self._stem, self._catalogue = container.stem, catalogue
        self._by_hash: defaultdict[Checksum, list[Member]] = defaultdict(list)
        self._by_name: defaultdict[str, list[Member]] = defaultdict(list)
        self._by_stem: defaultdict[str, list[Member]] = defaultdict(list)
        self._hits = functools.cache(self._find)
        sizes = {size for size, _ in catalogue.sha1}
        for member in container.members:
            region = catalogue.regions.get(member.name)
            small = region in _SMALL if region else member.size <= _LARGEST_PROGRAM_FILE
            cheap = member.entry.crc32 is not None or (member.size in sizes and (small or hash_all))
            if cheap and member.checksum in catalogue.sha1:
                self._by_hash[member.checksum].append(member)
            else:  # a name counts only where the contents do not say otherwise
                self._by_name[member.name].append(member)
                self._by_stem[file_stem(member.name)].append(member)

    def fits(self) -> list[_Fit]:
        """Every set with a file in the container, best first."""
        fits = filter(None, map(self._fit, self._candidates()))
        return sorted(
            fits,
            key=lambda fit: (fit.score, fit.known.name == self._stem, fit.known.parent is None),
            reverse=True,
        )

    def _candidates(self) -> Iterator[KnownSet]:
        """A quick first cut, which spares scoring hundreds of unrelated sets."""
        crcs = {crc32 for _, crc32 in self._by_hash}
        initials = {name[0] for name in self._by_name}
        alike = (name for name in self._catalogue.regions if name[0] in initials)
        names = {name for name in alike if file_stem(name) in self._by_stem}
        for known in self._catalogue.sets.values():
            if any(part.crc32 in crcs or part.name in names for part in known.files):
                yield known

    def _find(self, name: str, size: int, crc32: int | None) -> tuple[list[Member], ...]:
        older = [member for member in self._by_stem.get(file_stem(name), []) if member.size == size]
        return self._by_hash.get((size, crc32), []), self._by_name.get(name, []), older

    def _fit(self, known: KnownSet) -> _Fit | None:
        hits = [(part, self._hits(part.name, part.size, part.crc32)) for part in known.files]
        found = [(part, ways) for part, ways in hits if any(ways)]
        if all(part.checksum in self._catalogue.common for part, _ in found):
            return None
        inherited = self._catalogue.inherited(known)
        lacking: list[Part] = [
            part for part, ways in hits if not any(ways) and part.checksum not in inherited
        ]
        hashed = sum(bool(by_hash) for _, (by_hash, _, _) in found)
        named = sum(bool(by_name) for _, (_, by_name, _) in found)
        program = (m for part, ways in found if part.region == "program" for w in ways for m in w)
        whole = not any(part.region == "program" for part in lacking)
        return _Fit(known, (len(found), hashed, named, -len(lacking)), frozenset(program), whole)
