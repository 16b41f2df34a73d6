"""Mutating TOML and JSON as trees, so that most inputs get past the syntax and the seals."""

import copy
import json
import re
import tomllib
from collections.abc import Callable, Iterator, Sequence
from random import Random
from typing import Any

from fuzz.target import Blind, Mutator
from port.workspace.sealed import ID_DIGITS, seal_of

_EDGES = [2**bits + near for bits in (7, 8, 15, 16, 24, 31, 32, 63) for near in (-2, -1, 0, 1)]
_NUMBERS = [*range(-2, 6), 16, -0x8000, -(2**31), 2**64 - 1, 2**64, 10**400, *_EDGES]
_TEXTS = [
    *("", " ", ".", "..", "/", "\0", "\n", "a\\b", "-", "+", ":", "@", "$", "0x", "x" * 300),
    *("\xe9", "\xb2", "\u0663", "\u0130", "\ud800", "{0}", "%s", "(", "9" * 5000, "0x" + "f" * 40),
]
_OTHERS: list[Any] = [None, True, False, 1.0, 0.5, 1e308, [], {}, [[]], [{}], {"": {}}]
_NUMBER = re.compile("0x[0-9a-f]{1,16}")

_Place = tuple[Any, Any, str]  # a container, a key or index in it, and the nearest key's name


def toml_text(data: dict[str, Any]) -> bytes:
    lines = (f"{_toml(key)} = {_toml(value)}\n" for key, value in data.items())
    return "".join(lines).encode(errors="replace")


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(k)} = {_toml(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return "1979-05-27" if value is None else json.dumps(value, ensure_ascii=False, default=str)


def toml_trees(seeds: Sequence[bytes]) -> Mutator:
    return _trees(seeds, lambda data: tomllib.loads(data.decode()), toml_text)


def json_trees(seeds: Sequence[bytes]) -> Mutator:
    return _trees(seeds, json.loads, lambda tree: json.dumps(_resealed(tree)).encode())


def json_lines(seeds: Sequence[bytes]) -> Mutator:
    def write(lines: list[Any]) -> bytes:
        return "".join(f"{json.dumps(_resealed(line))}\n" for line in lines).encode()

    return _trees(seeds, lambda data: list(map(json.loads, data.splitlines())), write)


def _resealed(tree: Any) -> Any:
    for key, sign, digits in (("seal", "seal", None), ("id", "after", ID_DIGITS)):
        if isinstance(tree, dict) and sign in tree:
            return {**tree, key: seal_of({k: v for k, v in tree.items() if k != key})[:digits]}
    return tree


def _trees(
    seeds: Sequence[bytes], read: Callable[[bytes], Any], write: Callable[[Any], bytes]
) -> Mutator:
    known = [place for seed in seeds for place in _places(read(seed))]

    def mutate(data: bytes, random: Random, blind: Blind) -> bytes:
        if random.random() < 0.15:
            return blind(data)
        try:
            tree = read(data)
            places = list(_places(tree))
        except (ValueError, RecursionError):
            places = []
        if not places:
            places = list(_places(tree := read(random.choice(seeds))))
        _change(random.choice(places), known, random, blind)
        return write(tree)

    return mutate


def _places(tree: Any, name: str = "") -> Iterator[_Place]:
    if isinstance(tree, dict | list):
        for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
            yield tree, key, (own := key if isinstance(key, str) else f"{name}[]")
            yield from _places(value, own)


def _change(place: _Place, known: Sequence[_Place], random: Random, blind: Blind) -> None:
    holder, key, name = place
    value, choice = holder[key], random.random()

    def borrowed(fits: Callable[[_Place], bool]) -> _Place:
        other, at, called = random.choice([*filter(fits, known)] or known)
        return copy.deepcopy(other[at]), at, called

    if choice < 0.08:
        del holder[key]
    elif choice < 0.2 and isinstance(holder, list):
        holder.insert(key, borrowed(lambda other: other[2] == name)[0])
    elif choice < 0.2:  # a key that a seed has beside this one
        value, key, _ = borrowed(lambda other: isinstance(other[0], dict) and key in other[0])
        holder[str(key)] = value
    elif choice < 0.26 and isinstance(holder, dict):
        holder[_text(key, random, blind)] = copy.deepcopy(value)
    elif choice < 0.38:
        holder[key] = borrowed(lambda other: other[2] == name)[0]
    elif choice < 0.5:
        holder[key] = borrowed(lambda other: type(other[0][other[1]]) is type(value))[0]
    elif choice < 0.6 or type(value) not in (int, str):
        holder[key] = copy.deepcopy(random.choice(random.choice((_OTHERS, _NUMBERS, _TEXTS))))
    else:
        holder[key] = _text(value, random, blind) if type(value) is str else _number(value, random)


def _number(value: int, random: Random) -> int:
    step = random.choice((-1, 1)) << random.choice((0, 0, 1, 1, 2, 4, 8, 12, 14))
    return value + step if random.random() < 0.5 else random.choice(_NUMBERS)


def _text(text: str, random: Random, blind: Blind) -> str:
    choice = random.random()
    if choice < 0.6 and (numbers := list(_NUMBER.finditer(text))):
        old = random.choice(numbers)
        return text[: old.start()] + hex(_number(int(old[0], 16), random)) + text[old.end() :]
    if choice < 0.8:
        return random.choice(("", text)) + random.choice(_TEXTS)
    return blind(text.encode(errors="replace")).decode(errors="replace")
