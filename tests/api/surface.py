"""The surface, a line for each promise. `python tests/api/surface.py` pins those the manual shows.

What may be added later, such as an optional argument or a choice, has a line of its own. So an
addition only ever adds lines, and a line that changes is a break. Records appear by the path to
each field, since their classes' names and modules are not public.
"""

import argparse
import inspect
import pkgutil
import re
import runpy
import types
import typing
from pathlib import Path

import attrs

import port
from port.cli.main import build_parser
from port.core import errors
from port.core.schema import fields_of, hex_of
from port.games import hooks
from port.ops.context.tools import CONTEXT_OPERATIONS
from port.ops.registry import OPERATIONS
from port.ops.support.declare import record_of
from port.ops.support.paging import error_json
from port.server import prompts
from port.server.manifest import MANIFEST_TOOL, Manifest
from port.server.reply import stamped_schema
from port.server.tools import by_name

PINNED = Path(__file__).with_name("surface.txt")
is_documented = runpy.run_path(str(PINNED.with_name("documented.py")))["is_documented"]
MANUAL = Path(__file__).parents[2] / "docs/python.md"
# The records that no operation declares: by command, by function, or by their place in a reply.
RECORDS = {
    "acceptance": "port.evidence.acceptance.model:Acceptance",
    "acceptance (all)": "port.evidence.acceptance.model:Overview",
    "build": "port.build.run:Built",
    "controls": "port_controls.runner:ControlsRun",
    "controls --roms": "port_controls.dumps:DumpsRun",
    "dump": "port.cli.dump:Dump",
    "export": "port.cli.agent_files:Exported",
    "facts recheck": "port.store.facts:Rechecks",
    "identify (all)": "port.workspace.inventory:Inventory",
    "init": "port.cli.add_sets:AddedSets",
    "init --host": "port.cli.host_config:HostConfig",
    "labels": "port.cli.labels:Labels",
    "measure": "port.study.fit:PortFit",
    "measure (all)": "port.cli.measure:Ports",
    "package apply": "port.build.package.rebuild:Rebuilt",
    "package create": "port.build.package.create:Packaged",
    "patch create": "port.build.patching:Patching",
    "picture": "port.cli.picture:PictureFile",
    "plugins": "port.workspace.inventory:PluginList",
    "port.picture": "port.views.draw:Picture",
    "report": "port.cli.report:ReportFile",
    "rig authorise": "port.rig.request:Authorisation",
    "rig diff": "port.rig.compare:Divergence",
    "rig play": "port.rig.play:Played",
    "rig request": "port.rig.request:RunRequest",
    "rig run": "port.rig.evidence:EvidenceRun",
    "rig snapshot": "port.rig.diagnostics:Snapshots",
    "rig tiles": "port.rig.drawn:DrawnTiles",
    "rig trace": "port.rig.diagnostics:Traced",
    "(any) page": "port.ops.support.paging:Page",
}
SAME_RECORD = {
    **dict.fromkeys(("acceptance draft", "acceptance review", "acceptance withdraw"), "acceptance"),
    **dict.fromkeys(("facts add", "facts supersede"), "facts"),
    "demo": "measure (all)",
    "patch apply": "patch create",
    "status": "blocker_summary",
}
CONFIGS = {
    "port.toml": "port.workspace.port_toml:_Stored",
    "game.toml": "port:Game",
    "builds/ID.toml": "port.plan.config.build:BuildConfig",
    "contracts/ID.toml": "port.evidence.acceptance.model:Contract",
    "ledgers/ID.toml": "port.workspace.allocations:Ledger",
}


def surface():
    parts = (python, members, results, commands, tools, configs, plugin_hooks, error_codes)
    return {line for part in parts for line in part()}


def pinned():
    return set(PINNED.read_text(encoding="utf-8").splitlines())


def python():
    yield "python __version__"
    handed_out = {owner for owner, _, _ in documented_members()}  # nobody else constructs them
    for name in port.__all__:
        value = getattr(port, name)
        if not callable(value) or name in (*handed_out, "hookimpl"):
            yield f"python {name}"
        else:
            yield from _signature(f"python {name}", value)
        if attrs.has(value) and name not in handed_out:
            yield from _fields(f"python {name}.", value)


def documented_members():
    """The class, the member and its parameters, if it has any, from the manual's table."""
    section = MANUAL.read_text(encoding="utf-8").partition("\n## Public members\n")[2]
    for cell in re.findall(r"(?m)^\| (`.*?) \|", section.partition("\n## ")[0]):
        for owner, name, call in re.findall(r"`(\w+)\.([\w.]+)(\(.*?\))?`", cell):
            yield owner, name, re.findall(r"(?:\(|, )(\w+)", call) if call else None


def members():
    others = (
        ("Range", "size", None),
        *(("PortError", n, None) for n in ("code", "cause", "remedy")),
    )
    for owner, path, parameters in (*documented_members(), *others):
        value = getattr(port, owner)
        for name in path.split("."):
            value = _member(value, name)
        if parameters is None:
            yield f"python {owner}.{path}"
        else:
            yield from _signature(f"python {owner}.{path}", value, parameters)


def _member(owner, name):
    """A method, or the type of an attribute. It raises if there is no such member."""
    if isinstance(found := getattr(owner, name, None), property):
        return found.fget.__annotations__["return"]
    if inspect.isfunction(found):
        return found
    if attrs.has(owner):
        return attrs.fields_dict(owner)[name].type
    assert found is not None or name in owner.__init__.__code__.co_names, (owner, name)
    return found


def _signature(name, function, only=None):
    given = inspect.signature(function).parameters
    assert set(only or ()) <= given.keys(), name
    public = [p for p in given.values() if only is None or p.name in only]
    positional = [p for p in public if p.kind is not p.KEYWORD_ONLY]
    needed = [p.name + "=" * (p not in positional) for p in public if p.default is p.empty]
    yield f"{name}({', '.join(needed)})"
    for p in public:
        if p.default is not p.empty:
            place = positional.index(p) + 1 if p in positional else "keyword"
            default = "..." if p.default in (attrs.NOTHING, port.__version__) else repr(p.default)
            yield f"{name}({p.name}={default}) {place}"


def records():
    declared = (*OPERATIONS, *CONTEXT_OPERATIONS)
    found = {op.declared.command: record_of(op.function) for op in declared}
    found |= {name: pkgutil.resolve_name(home) for name, home in RECORDS.items()}
    return found | {MANIFEST_TOOL: Manifest}


def results():
    for name, record in records().items():
        yield from _fields(f"result {name}: ", record)
    reply = stamped_schema([Manifest])["properties"]
    yield from (f"result (any): {key}" for key in reply)
    yield from (f"result (any tool): meta.{key}" for key in reply["meta"]["properties"])
    yield from (f"result (error): error.{key}" for key in error_json(port.PortError(""))["error"])
    yield from (f"result {name}: as {other}" for name, other in SAME_RECORD.items())


def configs():
    for name, home in CONFIGS.items():
        yield from _fields(f"config {name}: ", pkgutil.resolve_name(home), defaults=True)


def _fields(prefix, record, defaults=False):
    for field, _, kind in fields_of(record):
        if not field.name.startswith("_"):
            yield from _typed(prefix + field.name, kind, defaults)
            if defaults and field.default is attrs.NOTHING:
                yield f"{prefix}{field.name} is required"
            elif defaults and isinstance(field.default, int | str):
                yield f"{prefix}{field.name} defaults to {field.default!r}"


def _typed(path, kind, defaults):
    kinds = _alternatives(kind)
    yield f"{path} {' | '.join(dict.fromkeys(map(_word, kinds)))}"
    for one in kinds:
        origin, args = typing.get_origin(one), typing.get_args(one)
        if origin is typing.Literal:
            yield from (f"{path} may be {value}" for value in args)
        elif origin and not hex_of(one):
            item = args[0] if args[-1] is ... else args[-1]
            yield from _typed(f"{path}[]", item, defaults)
        elif _word(one) == "record":
            yield from _fields(f"{path}.", one, defaults)


def _alternatives(kind):
    origin, args = typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing.Union, types.UnionType):
        return [one for arg in args for one in _alternatives(arg)]
    return _alternatives(args[0]) if origin is typing.Annotated and not hex_of(kind) else [kind]


def _word(kind):
    if hex_of(kind):
        return "hex"
    if typing.get_origin(kind) is typing.Literal:
        return "choice"
    name = (typing.get_origin(kind) or kind).__name__
    if attrs.has(kind) and name not in port.__all__:
        return "record"
    return "None" if name == "NoneType" else name


def parsers(parser=None):
    """Each command and sub-command, by the words that call it."""
    parser = parser or build_parser()
    groups = [a.choices for a in parser._actions if isinstance(a, argparse._SubParsersAction)]
    found = {" ".join(parser.prog.split()[1:]): parser}
    for child in (child for group in (*groups, parser.actions) for child in group.values()):
        found |= parsers(child)
    return found


def commands():
    for words, parser in parsers().items():
        name, needed = f"command {words}".strip(), []
        for action in parser._actions:
            if isinstance(action, argparse._SubParsersAction | argparse._HelpAction):
                continue
            for flag in action.option_strings:
                many = " repeatable" * isinstance(action, argparse._AppendAction)
                default = f" = {action.default}" * isinstance(action.default, int | Path)
                yield f"{name} {flag}" + (f" VALUE{many}{default}" if action.nargs != 0 else "")
            spelled = "".join(action.option_strings[-1:]) or action.metavar or action.dest.upper()
            if action.required or not action.option_strings:
                needed.append(spelled + (action.nargs or ""))
            yield from (f"{name} {spelled} may be {choice}" for choice in action.choices or ())
        yield " ".join((name, "takes", *needed)) if needed else name


def tools():
    yield f"tool {MANIFEST_TOOL}()"
    for name, forms in by_name((*CONTEXT_OPERATIONS, *OPERATIONS)).items():
        for form in forms.tools:
            command = form.operation.declared.command
            yield f"tool {name}({', '.join(form.input_schema['required'])}) gives {command}"
        for argument, schema in forms.input_schema["properties"].items():
            yield f"tool {name} {argument} {_json_type(schema)}"
            yield from (f"tool {name} {argument} may be {one}" for one in schema.get("enum", ()))
    for prompt in prompts.listed():
        yield f"prompt {prompt.name}({', '.join(a.name for a in prompt.arguments if a.required)})"
        yield from (f"prompt {prompt.name} {argument.name}" for argument in prompt.arguments)


def _json_type(schema):
    if "items" in schema:
        return f"array of {_json_type(schema['items'])}"
    return " | ".join(map(_json_type, schema.get("anyOf", ()))) or schema.get("type", "choice")


def plugin_hooks():
    yield f"hook group {hooks.GROUP}"
    for name, spec in vars(hooks).items():
        if hasattr(spec, f"{hooks.GROUP}_spec"):
            yield "hook " + re.sub(r"\b(\w+\.)+", "", f"{name}{inspect.signature(spec)}")


def error_codes():
    return (f"error {kind.code}" for kind in vars(errors).values() if hasattr(kind, "code"))


if __name__ == "__main__":
    before = pinned()
    new = set(filter(is_documented, surface())) - before
    PINNED.write_text("".join(f"{line}\n" for line in sorted(before | new)), encoding="utf-8")
    print(*sorted(new), f"{len(new):,} lines are new. None was removed.", sep="\n")
