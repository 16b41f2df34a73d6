"""The porter's workspace: the two sets, what is declared of them, and the build's config."""

import functools
from collections import defaultdict
from pathlib import Path
from typing import Literal

import attrs
import jinja2

from port.core.ranges import Range
from port.store.atomic import write_bytes
from port.workspace.port_toml import Workspace, open_workspace
from port_controls.second_engine.generator.games import Game
from port_controls.second_engine.pair import Pair

BUILD = "newcomer"
# What port.toml declares. `bare`: only names, ids, the id field and the roster. `few`: also the
# bank table, animations and sprites. `usual`: also palettes, voices and portraits.
Notes = Literal["bare", "few", "usual"]


@attrs.define(eq=False)
class PortFiles:
    pair: Pair
    root: Path
    notes: Notes = "usual"
    lines: dict[str, str] = attrs.Factory(dict)  # TOML values by key, under [fighters.newcomer]
    lists: defaultdict[str, list[str]] = attrs.Factory(lambda: defaultdict(list))
    accepted: list[str] = attrs.Factory(list)  # at the top of the config
    donor_test_hook: bool = False
    entries: list[int] = attrs.Factory(list)  # code of the donor's that the survey missed
    tables: list[str] = attrs.Factory(list)  # id tables that a finding asked to have declared
    free: tuple[Range, ...] = ()  # what is declared free in the host
    _opened: dict[str, Workspace] = attrs.field(init=False, factory=dict)

    def save(self) -> Workspace:
        """Write it. The sets are loaded and analysed anew only when port.toml has changed."""
        if not self._opened:
            for game in (self.pair.donor, self.pair.host):
                _write(self.archive(game), game.archive)
        _write(self.root / f"builds/{BUILD}.toml", self.config.encode())
        if (declared := self._render("port")) not in self._opened:
            _write(self.root / "port.toml", declared.encode())
            opened = open_workspace(self.root)
            self._opened = {declared: attrs.evolve(opened, loader=functools.cache(opened.rom))}
        return self._opened[declared]

    def archive(self, game: Game) -> Path:
        return self.root / f"roms/{game.side.set_name}.zip"

    @property
    def config(self) -> str:
        return self._render("build")

    @property
    def config_lines(self) -> int:
        """The whole build config, and what port.toml has beyond a bare one."""
        return _count_lines(self.config) + self.declared_lines

    @property
    def declared_lines(self) -> int:
        bare = PortFiles(self.pair, self.root, "bare")
        return _count_lines(self._render("port")) - _count_lines(bare._render("port"))

    def _render(self, name: str) -> str:
        template = _templates().get_template(f"{name}.toml.j2")
        return template.render(attrs.asdict(self, recurse=False))


def _count_lines(toml: str) -> int:
    """Without blank lines, comments and the brackets of lists."""
    lines = filter(None, toml.splitlines())
    return sum(not line.startswith(("#", "]")) and not line.endswith("[") for line in lines)


def _write(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_bytes(path, data)


@functools.cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("toml")),
        line_statement_prefix="%",
        undefined=jinja2.StrictUndefined,
    )
    templates.filters["hex"] = hex
    return templates
