"""Generating a game. Each is kept in the inputs cache, by the hash of the generator and recipe."""

import functools
import hashlib
import io
import json
import zipfile
from pathlib import Path

import cattrs
import numpy as np
from attrs import field, frozen

from port.build.sets import write_zip
from port.workspace.code_hash import text_hash
from port.workspace.receipts import Input
from port.workspace.source_index import digest
from port_controls.inputs.cache import cached
from port_controls.second_engine.generator import sets
from port_controls.second_engine.generator.cast import DONOR, HOST, Side
from port_controls.second_engine.generator.design import Design
from port_controls.second_engine.generator.link import link
from port_controls.second_engine.generator.recipe import Recipe
from port_controls.second_engine.generator.source import Source
from port_controls.second_engine.generator.truth import Truth


@frozen(eq=False)
class Game:
    side: Side
    identity: Input  # by the SHA-256 of the stored program
    archive: bytes = field(repr=False)  # the set, as a zip
    plain: bytes = field(repr=False)  # every byte of the program as its reader sees it
    source: str = field(repr=False)
    truth: Truth


@functools.lru_cache(4)
def generate(recipe: Recipe, side: Side) -> Game:
    """Raises `MissingProgram` if the game is not cached and binutils is not installed."""
    features = ",".join((*sorted(recipe.features), *["full_size"] * recipe.full_size))
    key = hashlib.sha256(f"{_generator()} {np.__version__} {features}".encode()).hexdigest()
    name = f"second-engine/{recipe.seed}-{side.name}-{key[:16]}.zip"
    with zipfile.ZipFile(cached(name, functools.partial(_make, recipe, side))) as kept:
        sha256 = kept.read("sha256").decode()
        return Game(
            side,
            Input(f"second engine, seed {recipe.seed}, {side.name}", sha256, features),
            kept.read("set.zip"),
            kept.read("plain.bin"),
            kept.read("source.s").decode(),
            _converter().structure(json.loads(kept.read("truth.json")), Truth),
        )


def _make(recipe: Recipe, side: Side, scratch: Path) -> bytes:
    design = Design(recipe, side)
    source = Source(design)
    host = Design(recipe, HOST).ram if side is DONOR else None
    plain, truth = link(source, design.ram, host, scratch)
    program, files = sets.make(design, plain, truth, source.art)
    write_zip(scratch / "set.zip", files)
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as kept:
        kept.write(scratch / "set.zip", "set.zip", zipfile.ZIP_STORED)
        kept.writestr("sha256", hashlib.sha256(program).hexdigest())
        kept.writestr("plain.bin", plain, zipfile.ZIP_STORED)
        kept.writestr("source.s", source.text)
        kept.writestr("truth.json", json.dumps(_converter().unstructure(truth)))
    return packed.getvalue()


@functools.cache
def _generator() -> str:
    folder = Path(__file__).parent
    paths = [*folder.glob("*.py"), *folder.rglob("*.j2")]
    return digest(
        {path.relative_to(folder).as_posix(): text_hash(path.read_bytes()) for path in paths}
    )


@functools.cache
def _converter() -> cattrs.Converter:
    return cattrs.Converter(detailed_validation=False)
