"""Generate pairs of games from seeds, port a fighter in each, and judge the builds in MAME."""

import argparse
import contextlib
import functools
import random
import sys
import tempfile
import traceback
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from port.core.errors import ArgumentError, PortError
from port_controls.second_engine import report
from port_controls.second_engine.generator.cast import NEWCOMERS
from port_controls.second_engine.generator.recipe import CAPCOM, FEATURES, HARD, Recipe, switched
from port_controls.second_engine.pair import pair_of
from port_controls.second_engine.porter.port_files import PortFiles
from port_controls.second_engine.porter.run import port
from port_controls.second_engine.trial import Outcome, outcome_of


def _parser() -> argparse.ArgumentParser:
    usual = _described(FEATURES | {"hard": _listed(HARD)})
    capcom = _described(CAPCOM | {"capcom": "all of these"})
    parser = argparse.ArgumentParser(
        prog="python -m port_controls.second_engine",
        description=__doc__,
        epilog=f"features, all on but data_class:\n{usual}\n\nfeatures that are off:\n{capcom}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("--count", type=_positive, default=20, help="how many seeds (default: 20)")
    add("--first", type=int, metavar="SEED", help="default: a random one")
    switch = functools.partial(add, action="extend", type=_split, metavar="FEATURE,...")
    switch("--with", dest="on", default=[])
    switch("--without", dest="off", default=[])
    add("--fighter", choices=list(NEWCOMERS.values()), help="default: each in turn")
    add("--host-id", type=_host_id, metavar="ID", help="from 0x10 to 0x1f")
    notes = parser.add_mutually_exclusive_group()
    declare = functools.partial(
        notes.add_argument, dest="notes", action="store_const", default="usual"
    )
    declare("--few-notes", const="few", help="declare no palettes, voices or portraits")
    declare("--bare", const="bare", help="declare only names, ids, the id field and the roster")
    add(
        "--no-play",
        dest="play",
        action="store_false",
        help="judge by the linker alone, without MAME",
    )
    add("--jobs", type=_positive, help="seeds at a time (default: one for each core)")
    add("--out", type=Path, metavar="DIR", help="keep each seed's workspace, as DIR/SEED")
    add("--write-only", action="store_true", help="only write games and workspaces to --out")
    add("--verbose", action="store_true", help="list all faults and findings")
    return parser


def _described(features: dict[str, str]) -> str:
    return "\n".join(f"  {name:20}{what}" for name, what in features.items())


def _split(text: str) -> list[str]:
    return text.split(",")


def _listed(names: frozenset[str]) -> str:
    return ", ".join(sorted(names))


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number above 0")
    return int(text)


def _host_id(text: str) -> int:
    with contextlib.suppress(ValueError):
        if (id := int(text, 0)) in range(0x10, 0x20):
            return id
    raise argparse.ArgumentTypeError(f"{text!r} is not an id from 0x10 to 0x1f")


def _port_files(args: argparse.Namespace, recipe: Recipe, parent: Path) -> PortFiles:
    pair = pair_of(recipe, args.fighter, args.host_id)
    files = PortFiles(pair, parent / str(recipe.seed), args.notes)
    files.save()
    if args.out:
        for game in (pair.donor, pair.host):
            (files.root / f"{game.side.name}.s").write_text(game.source, encoding="utf-8")
    return files


def _try(args: argparse.Namespace, recipe: Recipe) -> Outcome | str:
    """The outcome, or the error that ended the trial."""
    with tempfile.TemporaryDirectory(prefix="portkernel-seed-") as scratch:
        try:
            files = _port_files(args, recipe, args.out or Path(scratch))
            return outcome_of(files, port(files), play=args.play)
        except PortError as error:
            return str(error)
        except Exception:  # a fault of the kernel, which must not cost the other seeds
            return traceback.format_exc()


def _run(args: argparse.Namespace) -> str | None:
    features = switched(on=args.on, off=args.off)
    first = random.randrange(1000, 1_000_000) if args.first is None else args.first
    recipes = [Recipe(seed, features) for seed in range(first, first + args.count)]
    if args.write_only and not args.out:
        raise ArgumentError("--write-only needs a folder", "Add --out DIR.")
    for recipe in recipes if args.out else ():
        if (folder := args.out / str(recipe.seed)).exists():
            raise ArgumentError(f"{folder} already exists", "Remove it, or give another --out.")
    if args.write_only:
        for recipe in recipes:
            print(f"Wrote {_port_files(args, recipe, args.out).root}")
        return None
    off, capcom = _listed(frozenset(FEATURES) - features), _listed(features.intersection(CAPCOM))
    print(f"Features off: {off or 'none'}. Of capcom, on: {capcom or 'none'}", flush=True)
    outcomes = []
    with ProcessPoolExecutor(args.jobs) as pool:
        tried = pool.map(functools.partial(_try, args), recipes)
        for recipe, outcome in zip(recipes, tried, strict=True):
            if isinstance(outcome, str):
                print(f"seed {recipe.seed}: error: {outcome}", flush=True)
                continue
            outcomes.append(outcome)
            details = report.details(outcome, everything=args.verbose)
            print(f"seed {recipe.seed}: {report.line(outcome)}", *details, sep="\n    ", flush=True)
    print(f"{len(outcomes)} of {len(recipes)} seeds: {report.total(outcomes)}")
    if len(outcomes) > 1:
        print(f"    {report.by_code(outcomes)}")
        print(f"    {report.most(outcomes)}")
    if len(outcomes) < len(recipes):
        return "A seed ended in an error."
    missed = report.missed_target(outcomes) if args.notes == "bare" else None
    return report.failure(outcomes, features) or missed


def main() -> None:
    parser = _parser()
    try:
        sys.exit(_run(parser.parse_args()))
    except (PortError, OSError) as error:
        parser.exit(2, f"{error}\n")


if __name__ == "__main__":
    main()
