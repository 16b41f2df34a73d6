"""Plans over the sample games, with the fighter's bytes copied by the plainest means."""

import io
import struct
import tomllib
from types import SimpleNamespace

import attrs
import numpy as np
import pytest
from PIL import Image

from port.analysis.record_walk import walk_fighter
from port.boards.cps2.graphics import colour, decode_tiles
from port.core.codec import structure
from port.core.ranges import merged
from port.core.read import Snapshot
from port.plan.config.build import BuildConfig
from port.plan.draft import Draft
from port.plan.graphics.run import plan_graphics
from port.plan.graphics.sheets import add_early_sheets, add_sheets
from port.plan.inputs import Inputs
from port.plan.model import CopiedFrom, Edit
from port.plan.newcomer import Newcomer
from port.relocate.rebase.model import Move
from port.workspace.allocations import Ledger
from port_controls.checks.support.loaded import sample_rom
from port_controls.samples import DONOR, HOST

SPARE = 0x3C0000  # the tests' copies go here unclaimed, as nothing runs them


@pytest.fixture(scope="session")
def donor():
    return sample_rom(DONOR)


@pytest.fixture(scope="session")
def host():
    return sample_rom(HOST)


@pytest.fixture(scope="session")
def altered():
    """`altered(rom, image=..., records=...)`: the same survey under other declarations."""

    def alter(rom, *, hints=None, image=None, **facts):
        changed = attrs.evolve(rom, game=attrs.evolve(rom.game, **facts), hints=hints or rom.hints)
        survey = attrs.evolve(rom.survey, program=image.program) if image else rom.survey
        cache = SimpleNamespace(survey=lambda *_: survey, analysis=lambda *given: given[-1]())
        return attrs.evolve(changed, image=image or rom.image, cache=cache)

    return alter


@pytest.fixture(scope="session")
def plan(donor, host):
    """`plan(toml)` gives the draft after the graphics steps. `.newcomers` are by name."""

    def run(text, *, donor=donor, host=host, files=None, claims=(), copied=None, step=None):
        config = structure(tomllib.loads(f'format = 1\nhost = "host"\n{text}'), BuildConfig, "")
        roms = {"donor": donor, "host": host}
        read = lambda path: Snapshot(path, files[path])  # noqa: E731
        draft = Draft(Inputs("test", config, roms.get, read, Ledger(claims=tuple(claims))))
        draft.newcomers = _copy(draft, donor, copied)
        plan_graphics(draft, list(draft.newcomers.values()))
        add_early_sheets(draft)
        add_sheets(draft)
        for each in (*filter(None, [step]), *draft.last_steps):
            each(draft)
        draft.said = {finding.code: finding for finding in draft.findings}
        draft.blockers = [f.code for f in draft.findings if f.severity == "blocker"]
        return draft

    return run


def _copy(draft, donor, copied):
    newcomers, at = {}, SPARE
    for name, entry in draft.config.fighters.items():
        records = walk_fighter(donor.program, donor.game, entry.fighter).records
        moves = []
        for span in copied or merged(record.range for record in records if record.format):
            data = donor.program.read(span.start, span.size, "data")
            draft.edits.add(Edit(at, data, "data", name, CopiedFrom("donor", span.start)))
            moves.append(Move(span, at))
            at += span.size
        newcomers[name] = Newcomer(name, entry, donor, entry.fighter, entry.id, tuple(moves))
    return newcomers


@pytest.fixture(scope="session")
def indexed():
    """`indexed(indices, colours, transparency=0)`: a PNG's bytes."""

    def save(indices, colours=None, **options):
        image = Image.fromarray(np.asarray(indices, np.uint8))
        colours = colours or [(n % 16 * 17, n // 16 * 17, 255 - n % 16 * 17) for n in range(256)]
        image.putpalette([part for colour in colours for part in colour])
        file = io.BytesIO()
        image.save(file, "PNG", **options)
        return file.getvalue()

    return save


@pytest.fixture(scope="session")
def frame():
    return _frame


def _frame(draft, number, size, origin=(0, 0)):
    """RGBA, from the plain list of a frame of `[sheets.art]`, by the hardware's rules."""
    labels = draft.labels
    tiles = {e.tile + n: t for e in draft.tile_edits for n, t in enumerate(decode_tiles(e.data))}
    at = int.from_bytes(draft.read(labels["art_frames"] + 4 * number, 4))
    assert at == labels[f"art_frame_{number}"]
    shown = np.zeros((size[1] + 16, size[0] + 16, 4), np.uint8)
    entries = draft.read(at + 2, 8 * int.from_bytes(draft.read(at, 2)))
    for x, y, code, attributes in struct.iter_unpack(">hhHH", entries):
        across, down = (attributes >> 8 & 15) + 1, (attributes >> 12) + 1
        assert code % 16 + across <= 16
        first = code | (labels["art_bank"] & 0x6000) << 3
        pens = np.block([[tiles[first + 16 * j + i] for i in range(across)] for j in range(down)])
        pens = pens[:: -1 if attributes & 0x40 else 1, :: -1 if attributes & 0x20 else 1]
        words = struct.unpack(
            ">16H", draft.read(labels["art_palette"] + 32 * (attributes & 31), 32)
        )
        rgba = np.array([(*colour(word), 255) for word in words[:15]] + [(0, 0, 0, 0)], np.uint8)
        shown[y + origin[1] :, x + origin[0] :][: len(pens), : pens.shape[1]] = rgba[pens]
    return shown[: size[1], : size[0]]
