"""Ledgers, receipts and the rig's files, each through the operations that read it."""

import struct
import zlib
from collections.abc import Callable, Sequence
from random import Random

import port
from fuzz import packed, trees
from fuzz.target import Blind, Mutator, Target
from fuzz.world import World
from port.core.read import Snapshot
from port.rig import request as requests
from port.rig.inp import parse_input
from port.workspace.build_receipts import read_build_receipt, stale_inputs, stale_outputs
from port.workspace.gate import receipt_path
from port.workspace.receipts import parse_receipt
from port.workspace.sealed import sealed_json

_CONTRACT = b"""
format = 1
mission = "Bob joins."
constraints = ["Ann is unchanged."]
candidate = "cartridge"
lanes = [{ id = "walk", expect = "He walks.", evidence = ["evidence_live"], artifacts = ["audio"] }]
"""


def _stored(
    world: World,
    name: str,
    use: Callable[[], object],
    mutator: Callable[[Sequence[bytes]], Mutator],
    *more: bytes,
) -> Target:
    seeds = [(world.records / name).read_bytes(), *more]
    return world.target(name, seeds, use, mutator(seeds))


def _judging(world: World) -> Callable[[], object]:
    def judge() -> object:
        port.preflight_status(world.workspace, "first")
        return port.acceptance(world.workspace, "first")

    return judge


def allocations(world: World) -> Target:
    def use() -> None:
        port.ledger(world.workspace, "raw")
        port.check(world.workspace, "cartridge")

    return _stored(world, "ledgers/raw.toml", use, trees.toml_trees)


def contract(world: World) -> Target:
    return _stored(world, "contracts/first.toml", _judging(world), trees.toml_trees, _CONTRACT)


def reviews(world: World) -> Target:
    return _stored(world, "acceptance/first.jsonl", _judging(world), trees.json_lines)


def run_receipt(world: World) -> Target:
    return _stored(world, "receipts/runs/one.json", _judging(world), trees.json_trees)


def facts(world: World) -> Target:
    def use() -> None:
        port.facts(world.workspace, history=True)

    return _stored(world, "facts.jsonl", use, trees.json_lines)


def build_receipt(world: World) -> Target:
    def use() -> None:
        port.blocker_summary(world.workspace, "cartridge")
        port.preflight_status(world.workspace, "cartridge")
        files = world.workspace.files()
        if receipt := read_build_receipt(files, "cartridge"):
            stale_inputs(world.workspace, files, receipt)
            stale_outputs(files, receipt)

    return _stored(world, "receipts/builds/cartridge.json", use, trees.json_trees)


def control_receipt(_: World) -> Target:
    seeds = [receipt_path("decoder").read_bytes()]
    return Target(seeds, lambda data: parse_receipt(Snapshot("a", data)), trees.json_trees(seeds))


def request(world: World) -> Target:
    """Requests and authorisations are only read. Nothing is started."""
    pins = {f"{name}_sha256": "a" * 64 for name in ("candidate", "contract", "mame", "qsound")}
    asked = {"port": "first", "lanes": ("walk",), "evidence_class": "evidence_live", **pins}
    said = {"made": "2026-01-31T12:00:00Z", "system": "mvsc", "mame_version": "0.251"}
    file = Snapshot(
        "", sealed_json({"format": 1, "id": "a", **asked, **said, "qsound_known": True})
    )
    seeds = [file.data, sealed_json(requests.Authorisation(1, "a", file.sha256, "Ann", ""))]

    def run(data: bytes) -> None:
        if b"request_sha256" in data:
            with world.holding(requests.request_path("a", "authorisation.json"), data):
                requests.read_authorisation(world.root, "a", file)
        else:
            with world.holding(requests.request_path("a"), data):
                requests.pins_of(requests.read_request(world.root, "a")[0])

    return Target(seeds, run, trees.json_trees(seeds))


def recording(_: World) -> Target:
    header = struct.pack("<8s8xB3x12s32s", b"MAMEINP", 3, b"mvsc", b"MAME 0.251")
    frames = b"".join(struct.pack("<iq4xI", 0, n * 10**18 // 60, n & 2) for n in range(6))

    def mutate(data: bytes, random: Random, blind: Blind) -> bytes:
        head, body = data[: len(header)], data[len(header) :]
        return blind(data) if random.random() < 0.2 else head + packed.deflated(body, blind)

    seeds = [header + zlib.compress(frames)]
    return Target(seeds, lambda data: parse_input(Snapshot("a", data), "mvsc").changes, mutate)
