"""Nothing that is in use is seatable, and what is seatable can be overwritten."""

import functools
import io
import sys
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence

import attrs
import numpy as np

from port.analysis.rom import Rom
from port.boards.cps2.graphics import TILE_SIZE
from port.core import masks
from port.core.masks import Ints, Mask
from port.core.ranges import Range, merged, total, without
from port.games.hints import Hints
from port.rig import mame, probes
from port.space.model import Block, Capacity
from port.space.run import capacity
from port_controls import samples
from port_controls.checks.second_engine.capacity import second_engine
from port_controls.checks.support import planted
from port_controls.checks.support.loaded import load_file, load_set, sample_rom, set_files
from port_controls.checks.support.touched_ram import touched
from port_controls.control import Figure, Trial, control, exactly, holds, none_of, same, share
from port_controls.inputs import airstriker, aros, compiled, plays
from port_controls.samples import SAMPLES, Sample
from port_controls.second_engine.generator.cast import HOST
from port_controls.second_engine.generator.games import generate
from port_controls.second_engine.generator.recipe import Recipe

CARTRIDGE = 0x40000  # Airstriker ends with its last byte of data; a real chip would go on
FILLS = (0xFF, 0x00)
AIRSTRIKER_FRAMES = 900  # into level 1
_ATTRACT_FRAMES = 500  # one turn, before the joystick takes over
_SECOND_ENGINE_FRAMES = 1500


def _seatable(census: Capacity) -> tuple[Range, ...]:
    return merged(Range(r.start, r.end) for r in census.regions if r.class_ == "seatable")


def _seatable_tiles(census: Capacity) -> tuple[Range, ...]:
    return merged(Range(r.start, r.end) for r in census.tile_regions if r.class_ == "seatable")


def _shared(left: Sequence[Range], right: Iterable[Range]) -> int:
    return total(left) - total(without(left, right))


def _spared(name: str, used: Ints, seatable: Iterable[Range]) -> Figure:
    taken = sum(int(np.count_nonzero((used >= r.start) & (used < r.end))) for r in seatable)
    return none_of(f"{name}, and not seatable", taken, len(used))


def _erased(data: bytes) -> bytes:
    """Only a cartridge's header is left: no vectors, and 0xFF after it."""
    return (bytes(0x100) + data[0x100:0x200]).ljust(len(data), b"\xff")


def _with_noise(data: bytes, where: Iterable[Range], unit: int = 1) -> bytes:
    """Every byte there is changed."""
    cells, random = np.frombuffer(data, np.uint8).copy(), np.random.default_rng(1)
    for span in where:
        cells[span.start * unit : span.end * unit] ^= random.integers(
            1, 256, span.size * unit, "u1"
        )
    return cells.tobytes()


@functools.cache
def _cartridge(data: bytes, fill: int) -> tuple[bytes, tuple[Range, ...]]:
    padded = data.ljust(CARTRIDGE, bytes([fill]))
    return padded, _seatable(capacity(Rom(load_file(padded, "megadrive"))).result)


@control(
    tier="third_party",
    truth="the bytes that MAME executed or read, DMA included",
    twin="the census is given a copy that was erased but for its header",
)
def traces(trial: Trial) -> Iterator[Figure]:
    data = trial.uses(airstriker.rom()).data
    for fill in FILLS:
        _, seatable = _cartridge(_erased(data) if trial.damaged else data, fill)
        name = f"Airstriker padded with {fill:#04x}"
        yield _spared(f"{name}: bytes read", airstriker.bytes_read(), seatable)
        padding = [Range(len(data), CARTRIDGE)]
        yield share(f"{name}: padding found", _shared(padding, seatable), total(padding), floor=0.7)
    for image, entries in ((aros.main(), (aros.ENTRY,)), (aros.extension(), ())):
        loaded = load_file(trial.uses(image).data, "raw", image.base)
        seatable = _seatable(capacity(Rom(loaded, hints=Hints(entries=entries))).result)
        yield _spared(f"{image.identity.name}: addresses executed", aros.executed(image), seatable)
        if not entries:  # only the extension; the census offers no space in the main ROM
            blank = masks.to_ranges(_in_blank_runs(image.data), image.base)
            name = f"{image.identity.name}: blank bytes seatable"
            yield share(name, _shared(blank, seatable), total(blank), floor=0.85)


@control(
    tier="third_party",
    truth="the sections that the linker filled, in images padded to a round size",
    twin="the census is given a copy that was erased but for 256 bytes",
)
def linker(trial: Trial) -> Iterator[Figure]:
    for name in ("zlib", "lua"):
        program = trial.uses(compiled.link(name))
        data = _erased(program.data) if trial.damaged else program.data
        hints = Hints(entries=tuple(function.address for function in program.truth.functions))
        owned, padding = program.truth.owned, [Range(program.span.end, 0x80000)]
        for fill in FILLS:
            image = load_file(
                data.ljust(0x80000 - program.base, bytes([fill])), "raw", program.base
            )
            seatable = _seatable(capacity(Rom(image, hints=hints)).result)
            label = f"{name} padded with {fill:#04x}"
            taken = _shared(owned, seatable)
            yield none_of(f"{label}: bytes owned, and not seatable", taken, total(owned))
            found = _shared(padding, seatable)
            yield share(f"{label}: padding found", found, total(padding), floor=0.7)


@functools.cache
def _airstriker_frames(image: bytes) -> list[str]:
    return list(airstriker.frame_hashes(image, AIRSTRIKER_FRAMES).values())


@control(
    tier="third_party",
    truth="MAME's pictures of the untouched game",
    twin="the noise also covers the blank bytes that the game reads",
)
def airstriker_noise(trial: Trial) -> Iterator[Figure]:
    data = trial.uses(airstriker.rom()).data
    padded, _ = _cartridge(data, 0xFF)
    filled = merged(span for fill in FILLS for span in _cartridge(data, fill)[1])
    if trial.damaged:
        read = np.isin(np.arange(len(data)), airstriker.read_as_data())
        filled += masks.to_ranges(read & _in_blank_runs(data))
    yield share("bytes filled with noise", total(filled), CARTRIDGE, floor=0.3)
    before = _airstriker_frames(padded)
    yield share("pictures that differ from each other", len(set(before)), len(before), floor=0.2)
    yield same("pictures unchanged", _airstriker_frames(_with_noise(padded, filled)), before)


def _in_blank_runs(data: bytes) -> Mask:
    """What a plain search for free space would take: 64 or more of one fill byte."""
    cells, found = np.frombuffer(data, np.uint8), np.zeros(len(data), np.bool_)
    for fill in FILLS:
        starts, ends = masks.runs(cells == fill)
        long = ends - starts >= 64
        found |= masks.from_spans(starts[long], ends[long], Range(0, len(data)))
    return found


@attrs.frozen
class _Play:
    pictures: list[str]
    read: Ints


@functools.cache
def _sample_space(sample: Sample) -> tuple[tuple[Range, ...], tuple[Range, ...]]:
    """The bytes and tiles that are seatable with the game's plugin or without it."""
    rom = sample_rom(sample)
    both = [capacity(each, tile_census=True).result for each in (rom, Rom(rom.image))]
    return (
        merged(span for census in both for span in _seatable(census)),
        merged(span for census in both for span in _seatable_tiles(census)),
    )


def _player(sample: Sample) -> list[probes.Probe[None]]:
    return [
        probes.hold(button, (frame + _ATTRACT_FRAMES for frame in held))
        for button, held in samples.joystick(sample).holds.items()
    ]


def _play(
    sample: Sample, program: bytes, graphics: bytes, frames: int, watched: Iterable[Range] = ()
) -> _Play:
    """One turn of the attract loop, then each fighter's by joystick, for at most `frames`."""
    files = set_files(sample.set_name, program, graphics, sample.key)
    script, player = samples.joystick(sample), _player(sample)
    taps = [
        probes.reads(run.start, run.end, space=space)
        for run in watched
        for space in ("program", "decrypted_opcodes")
    ]
    screens = probes.picture_hashes(range(10, min(frames, _ATTRACT_FRAMES + script.frames), 13))
    seen = plays.run(mame.cps2(sample.set_name, files), [*player, *taps, screens])
    read = np.array(sorted({at for tap in taps for at in seen[tap].tolist()}), np.int64)
    return _Play(list(seen[screens].values()), read)


@functools.cache
def _untouched(sample: Sample) -> _Play:
    """Taps are slow, so only the reads of blank runs are watched."""
    program = samples.program(sample)
    blank = masks.to_ranges(_in_blank_runs(program))
    return _play(sample, program, samples.graphics(sample), sys.maxsize, blank)


@control(
    tier="sample",
    truth="the linker's map, the packing of the art, and the bytes that MAME read",
    twin="every run of 64 blank bytes is taken for seatable",
)
def sample_use(trial: Trial) -> Iterator[Figure]:
    for sample in SAMPLES:
        program = trial.uses_bytes(sample.name, samples.program(sample))
        seatable, tiles = _sample_space(sample)
        blank = masks.to_ranges(_in_blank_runs(program))
        if trial.damaged:
            seatable = blank
        truth, name = samples.truth(sample), sample.name
        owned = merged(piece.range for piece in truth.owned)
        taken = _shared(owned, seatable)
        yield none_of(f"{name}: bytes owned, and not seatable", taken, total(owned))
        found = _shared(truth.padding, seatable)
        yield share(f"{name}: padding found", found, total(truth.padding), floor=0.5)
        used = np.array(sorted(truth.scroll_tiles.union(*truth.tiles.values())))
        yield _spared(f"{name}: tiles in use", used, tiles)
        found = _shared(sample.free_tiles, tiles)
        yield share(f"{name}: free tiles found", found, total(sample.free_tiles), floor=0.9)
        yield share(f"{name}: seatable bytes watched", _shared(seatable, blank), total(seatable))
        yield _spared(f"{name}: blank bytes read", _untouched(sample).read, seatable)


@control(
    tier="sample",
    truth="MAME's pictures of the untouched games",
    twin="the noise also covers the blank bytes that the game reads",
)
def sample_noise(trial: Trial) -> Iterator[Figure]:
    for sample in SAMPLES:
        program = trial.uses_bytes(sample.name, samples.program(sample))
        (filled, tiles), before, name = _sample_space(sample), _untouched(sample), sample.name
        if trial.damaged:
            filled = merged([*filled, *(Range(at, at + 1) for at in before.read.tolist())])
        yield share(f"{name}: bytes filled with noise", total(filled), len(program), floor=0.01)
        yield share(f"{name}: tiles filled with noise", total(tiles), 0x40000, floor=0.005)
        different = len(set(before.pictures))
        yield share(f"{name}: pictures that differ", different, len(before.pictures), floor=0.2)
        graphics = _with_noise(samples.graphics(sample), tiles, unit=TILE_SIZE)
        frames = _ATTRACT_FRAMES if trial.damaged else sys.maxsize  # the damage shows at once
        after = _play(sample, _with_noise(program, filled), graphics, frames).pictures
        yield same(f"{name}: pictures unchanged", after, before.pictures[: len(after)])


def _free_ram(
    name: str, rom: Rom, play: Callable[[probes.Probe[Ints]], Ints], *, damaged: bool
) -> Iterator[Figure]:
    regions, ram = capacity(rom, ram=True).result.ram_regions, rom.program.ram
    offered = merged(Range(r.start, r.end) for r in regions if r.class_ == "seatable")
    used = play(touched(ram, offered))
    if damaged:
        offered = merged(Range(r.start, r.end) for r in regions if r.rule != "variable")
    yield _spared(f"{name}: bytes of RAM touched", used, offered)
    yield share(f"{name}: RAM offered", total(offered), ram.size, floor=0.5)


def _played(sample: Sample, watch: probes.Probe[Ints]) -> Ints:
    program, graphics = samples.program(sample), samples.graphics(sample)
    machine = mame.cps2(sample.set_name, set_files(sample.set_name, program, graphics, sample.key))
    frames = _ATTRACT_FRAMES + samples.joystick(sample).frames
    return plays.run(machine, [*_player(sample), watch], frames=frames)[watch]


@control(
    tier="sample",
    truth="the RAM that MAME read or wrote after boot, in the attract loop and with every fighter",
    twin="all RAM that no instruction names is offered",
)
def sample_ram(trial: Trial) -> Iterator[Figure]:
    for sample in SAMPLES:
        trial.uses_bytes(sample.name, samples.program(sample))
        play = functools.partial(_played, sample)
        yield from _free_ram(sample.name, sample_rom(sample), play, damaged=trial.damaged)


@control(
    tier="sample",
    truth="the RAM that MAME read or wrote after boot, in the second engine's first fights",
    twin="all RAM that no instruction names is offered",
)
def second_engine_ram(trial: Trial) -> Iterator[Figure]:
    game = trial.uses(generate(Recipe(1), HOST))
    with zipfile.ZipFile(io.BytesIO(game.archive)) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}

    def play(watch: probes.Probe[Ints]) -> Ints:
        machine = mame.cps2(game.side.set_name, files)
        return plays.run(machine, [watch], frames=_SECOND_ENGINE_FRAMES)[watch]

    rom = Rom(load_set(game.side.set_name, files))
    yield from _free_ram("second engine", rom, play, damaged=trial.damaged)


@control(
    tier="synthetic",
    truth="250,000 bytes of padding after 3.8 MiB of invented data, full of pointer lookalikes",
    twin="the data also holds rows of true pointers that lead all through the padding",
)
def lookalikes(trial: Trial) -> Iterator[Figure]:
    padding = Range(0x400000 - 250_000, 0x400000)
    for seed in range(2):
        data = planted.game_like(np.random.default_rng(seed), padding.end)
        data[padding.start :] = 0xFF
        if trial.damaged:
            targets = range(padding.start, padding.end, 0x4000)
            rows = [long for at in targets for long in (0x1234, 0x2346, at)]
            data[0x1000:].view(">u4")[: len(rows)] = rows
            data[0x1234:0x1236] = data[0x2346:0x2348] = 0x4E, 0x75
        image = load_file(trial.uses_bytes(f"seed {seed}", data.tobytes()), "raw", 0)
        hints = Hints(entries=(0x1234, 0x2346) if trial.damaged else ())
        found = _shared([padding], _seatable(capacity(Rom(image, hints=hints)).result))
        yield share(f"seed {seed}: padding found", found, padding.size, floor=0.8)


@functools.cache
def _planted_rom() -> Rom:
    return Rom(load_set("mvsc", planted.files()), hints=planted.HINTS)


@control(
    tier="synthetic",
    truth="what was planted, amid decoys, in an invented full-size set; no retail game's figures",
    twin="the hints that reserve a blank run and some blank tiles are left out",
)
def planted_set(trial: Trial) -> Iterator[Figure]:
    rom = Rom(_planted_rom().image) if trial.damaged else _planted_rom()
    trial.uses_bytes("planted program", rom.program.data)
    code = [Block(13_180, code=True), Block(9_000, code=True), Block(16_000, code=True)]
    data = [Block(size) for size in (120_001, 30_000, 28_000, 18_718)]
    answer = capacity(rom, blocks=[*code, *data], tile_count=14_095)
    census = answer.result
    yield exactly("seatable bytes", census.program.seatable, planted.SEATABLE_BYTES)
    yield same("seatable runs", _seatable(census), planted.SEATABLE)
    yield exactly("seatable tiles", total(_seatable_tiles(census)), planted.SEATABLE_TILES)
    yield same("runs of seatable tiles", _seatable_tiles(census), planted.FREE_TILES)
    places = merged(Range(place.start, place.end) for place in census.placements)
    yield exactly("bytes seated in planted space", _shared(places, planted.SEATABLE), 234_899)
    yield holds(
        "blocks are even, and code is below the key's limit",
        all(p.start % 2 == 0 and not (p.code and p.end > 0x100000) for p in census.placements),
    )
    fit = census.tile_fit
    refused = answer.status == "blocked" and fit and (fit.fits, fit.shortfall) == ("no", 8_446)
    yield holds("14,095 tiles are refused, 8,446 short", refused)


CONTROLS = [
    traces,
    linker,
    airstriker_noise,
    sample_use,
    sample_noise,
    sample_ram,
    second_engine_ram,
    lookalikes,
    planted_set,
    second_engine,
]
