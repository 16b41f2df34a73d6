"""Read `port.toml` into a `Workspace`: ROM sets by id and hash, and the ports between them."""

import difflib
import functools
import os
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

import attrs

from port.analysis.rom import Rom, SurveyCache
from port.core.address import Address
from port.core.codec import check_format, structure
from port.core.display import Displayed
from port.core.errors import ArgumentError, FileError, FormatError, PinError
from port.core.paths import check_path, located, real_path
from port.core.read import Snapshot, read_inside
from port.core.result import Finding
from port.games.hints import Hints
from port.rom.layout import Layout
from port.workspace.files import Files
from port.workspace.memo import WorkspaceMemo
from port.workspace.names import ID_RULE, WORKSPACE_FILE, case_faults, find_root, is_id, spelled
from port.workspace.recipe import Recipe, load_rom
from port.workspace.sealed import is_sha256

if TYPE_CHECKING:
    from port.games.manager import Plugins

P = ParamSpec("P")
T = TypeVar("T")
WORKSPACE_FORMAT = 1
_KEPT_SETS = 4


@attrs.frozen
class SetEntry:
    path: str  # from the workspace's folder
    sha256: str | None = None  # of the program, so it is the same in any container
    board: str | None = None
    base_address: Address | None = None
    set: str | None = None  # the MAME set whose layout it has
    layout: Layout | None = None
    plugin: str | None = None
    base: str | None = None  # the set that this one is a hack of
    hints: Hints = attrs.field(factory=Hints)
    symbols: tuple[str, ...] = ()  # paths, as `path` is
    traces: tuple[str, ...] = ()


@attrs.frozen
class PortEntry:
    donor: str
    host: str
    fighter: int | str
    host_id: int | str | None = None
    board: str | None = None
    map: Mapping[str, int | str] = attrs.field(factory=dict)  # the donor's places in the host


@attrs.frozen
class _Stored:
    format: int
    sets: Mapping[str, SetEntry] = attrs.field(factory=dict)
    ports: Mapping[str, PortEntry] = attrs.field(factory=dict)


@attrs.frozen
class Workspace(Displayed):
    root: Path
    sets: Mapping[str, SetEntry] = attrs.field(factory=dict)
    ports: Mapping[str, PortEntry] = attrs.field(factory=dict)
    # Each set's `game` table. It is partial, so it is checked once it lies over the plugin's.
    _games: Mapping[str, Mapping[str, Any]] = attrs.field(factory=dict, repr=False)
    # Sets that the server found in its folders, which port.toml does not name.
    unlisted: Mapping[str, Path] = attrs.field(factory=dict, repr=False)
    # A front end's own way to load a set: the server confines them, and keeps a few loaded.
    loader: Callable[[str], Rom] | None = attrs.field(default=None, repr=False, eq=False)
    # Ask before opening any path but with `read_inside`. The server allows only its folders.
    may_read: Callable[[Path], bool] = attrs.field(default=lambda _: True, repr=False, eq=False)
    memo: WorkspaceMemo | None = attrs.field(default=None, repr=False, eq=False)  # the server's
    _cache: SurveyCache | None = attrs.field(default=None, repr=False, eq=False)

    def set_id(self, name: str) -> str:
        """As the workspace spells it, or unchanged if it has no such set."""
        return name if name in self.sets else spelled(name, (*self.sets, *self.unlisted), "set")

    def rom(self, name: str, *, cache: SurveyCache | None = None) -> Rom:
        """Load the set with this id, and check it against its pinned hash."""
        name = self.set_id(name)
        if self.loader:
            return self.loader(name)
        return load_set(self, name, attrs.evolve(self.recipe(name), cache=cache))

    def loading_once(self, cache: SurveyCache | None = None) -> "Workspace":
        """A copy that keeps the last few sets loaded. Do not keep it past an edit."""
        load = functools.partial(self.rom, cache=cache)
        loader = functools.lru_cache(_KEPT_SETS)(load)
        return attrs.evolve(self, loader=loader, cache=cache or self._cache)

    def memoised(self) -> "Workspace":
        """A copy that works nothing out twice. Do not keep it past an edit."""
        return self if self.memo else attrs.evolve(self.loading_once(), memo=memo_of(self))

    def files(self) -> Files:
        """Its memo's files, which are read again only when they change."""
        return memo_of(self).files

    def port(self, name: str) -> PortEntry:
        if (name := spelled(name, self.ports, "port")) not in self.ports:
            raise _unknown("port", name, self.ports)
        return self.ports[name]

    def recipe(self, name: str) -> Recipe:
        if (name := self.set_id(name)) not in self.sets:
            if name in self.unlisted:
                return Recipe(self.unlisted[name], root=self.root)
            raise _unknown("set", name, [*self.sets, *self.unlisted])
        entry = self.sets[name]
        return Recipe(
            path=located(self.root, entry.path),
            board=entry.board,
            base_address=entry.base_address,
            set=entry.set,
            layout=entry.layout,
            plugin=entry.plugin,
            hints=entry.hints,
            symbols=tuple(located(self.root, path) for path in entry.symbols),
            traces=tuple(located(self.root, path) for path in entry.traces),
            game=self._games.get(name, {}),
            source=f"{WORKSPACE_FILE}: sets.{name}.game",
            root=self.root,
        )

    def lineage(self, name: str) -> list[str]:
        """The set, its base, the base of that, and so on. A cycle ends before it repeats."""
        names = [self.set_id(name)]
        while (entry := self.sets.get(names[-1])) and entry.base and entry.base not in names:
            names.append(entry.base)
        return names


def memo_of(workspace: Workspace) -> WorkspaceMemo:
    """The one that the workspace carries, or else an empty one."""
    return workspace.memo or WorkspaceMemo(
        Files(workspace.root, workspace.may_read, workspace._cache)
    )


def remembered(
    function: Callable[Concatenate[Workspace, P], T],
) -> Callable[Concatenate[Workspace, P], T]:
    """Keep the function's answers in the workspace's memo."""

    def run(workspace: Workspace, /, *args: P.args, **kwargs: P.kwargs) -> T:
        key = function, args, *kwargs.items()
        return memo_of(workspace).derived(key, lambda: function(workspace, *args, **kwargs))

    return run


def load_set(
    workspace: Workspace,
    name: str,
    recipe: Recipe | None = None,
    plugins: "Plugins | None" = None,
) -> Rom:
    """`recipe` stands in for the workspace's own, where a command line has amended it."""
    name = workspace.set_id(name)
    recipe = recipe or workspace.recipe(name)
    if not workspace.may_read(recipe.path):
        raise FileError(f"{recipe.path} lies outside the folders that may be read")
    if (entry := workspace.sets.get(name)) is None:
        return load_rom(recipe, plugins=plugins)
    if entry.base and recipe.hack_of is None:
        recipe = attrs.evolve(recipe, hack_of=load_set(workspace, entry.base, plugins=plugins))
    rom = load_rom(recipe, plugins)
    found, file = rom.image.sha256, workspace.root / WORKSPACE_FILE
    rom = attrs.evolve(rom, image=attrs.evolve(rom.image, sources=(*rom.image.sources, file)))
    if not rom.program.data:  # files are missing, which `identify` is about to report
        return rom
    if entry.sha256 is None:
        message = (
            f"{WORKSPACE_FILE} pins no hash, so {recipe.path.name} may not be the set it means."
        )
        remedy = f'Add sha256 = "{found}" under [sets.{name}].'
        unpinned = Finding("hash_not_pinned", "review", name, message, remedy)
        return attrs.evolve(rom, findings=(*rom.findings, unpinned))
    if entry.sha256.lower() != found:
        error = PinError(
            f"{recipe.path} is not the set that {file} pins as {name}: "
            f"its program has SHA-256 {found}, and the pin is {entry.sha256}",
            f"Put the pinned set back. If the change is meant, review the hints and tables under "
            f"[sets.{name}], then set its sha256 to the new hash.",
        )
        error.name, error.found, error.pinned = name, found, entry.sha256.lower()
        raise error
    return rom


def open_workspace(folder: str | os.PathLike[str] | None = None) -> Workspace:
    """Read `port.toml` in `folder`, or the nearest one from the current folder upward."""
    if folder is not None:
        check_path("folder", folder)
    root = find_root() if folder is None else real_path(Path(folder))
    if root is None or not os.path.lexists(root / WORKSPACE_FILE):
        where = f"{Path.cwd()} or above it" if root is None else root
        raise FileError(
            f"there is no {WORKSPACE_FILE} in {where}",
            "`portkernel init FOLDER` makes one from your sets; --root DIR names one elsewhere.",
        )
    return parse_workspace(root, read_inside(root, WORKSPACE_FILE))


def parse_workspace(root: Path, file: Snapshot) -> Workspace:
    data = file.toml(paths=("path", "symbols", "traces"))
    check_format(data, WORKSPACE_FORMAT, file.name)
    tables = data["sets"].items() if isinstance(data.get("sets"), dict) else ()
    games = {name: t.pop("game") for name, t in tables if isinstance(t, dict) and "game" in t}
    stored = structure(data, _Stored, file.name)
    ids = {name.lower(): name for name in stored.sets}

    def own(name: str) -> str:
        return ids.get(name.lower(), name)

    sets = {n: attrs.evolve(e, base=e.base and own(e.base)) for n, e in stored.sets.items()}
    ports = {
        n: attrs.evolve(p, donor=own(p.donor), host=own(p.host)) for n, p in stored.ports.items()
    }
    workspace = Workspace(root, sets, ports, games)
    faults = [f"sets.{n}.game: is not a table" for n in games if not isinstance(games[n], dict)]
    if faults := [*faults, *_faults(workspace)]:
        raise FormatError(f"{file.name}: {'; '.join(faults)}")
    return workspace


def _faults(workspace: Workspace) -> Iterator[str]:
    for name in (*workspace.sets, *workspace.ports):
        if not is_id(name):
            yield f"{name!r} is not an id: use {ID_RULE}"
    yield from (f"sets: {fault}" for fault in case_faults(workspace.sets))
    yield from (f"ports: {fault}" for fault in case_faults(workspace.ports))
    for name, entry in workspace.sets.items():
        paths = {"path": (entry.path,), "symbols": entry.symbols, "traces": entry.traces}
        for key, given in paths.items():
            if not all(path and "\0" not in path for path in given):
                yield f"sets.{name}.{key}: is not a path"
        if entry.sha256 is not None and not is_sha256(entry.sha256.lower()):
            yield f"sets.{name}.sha256: is not 64 hex digits"
        if entry.base is not None and entry.base not in workspace.sets:
            fault = no_set(entry.base, workspace.sets)
            yield f"sets.{name}.base: {fault} (an address is base_address)"
        elif (last := workspace.sets.get(workspace.lineage(name)[-1])) and last.base == name:
            yield f"sets.{name}.base: leads back to {name}"
    for name, port in workspace.ports.items():
        for role, named in (("donor", port.donor), ("host", port.host)):
            if named not in workspace.sets:
                yield f"ports.{name}.{role}: {no_set(named, workspace.sets)}"


def no_set(name: str, known: Collection[str]) -> str:
    offered = ", ".join(_offered(name, known))
    return f"no set has the id {name[:80]!r}" + (f", try {offered}" if offered else "")


def _offered(name: str, known: Collection[str]) -> list[str]:
    return list(known) if len(known) <= 12 else difflib.get_close_matches(name, known)


def _unknown(kind: str, name: str, known: Collection[str]) -> ArgumentError:
    offered = _offered(name, known)
    remedy = f"Try {', '.join(offered)}." if offered else f"Add [{kind}s.ID] to {WORKSPACE_FILE}."
    return ArgumentError(f"no {kind} has the id {name[:80]!r}", remedy)
