"""python -m fuzz [--minutes N] [--folder DIR] [TARGET ...]"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import atheris
import platformdirs


def main() -> int:
    parser = argparse.ArgumentParser("fuzz", description="Fuzz the kernel's parsers, on one core.")
    parser.add_argument("targets", nargs="*", metavar="TARGET", help="default: all")
    parser.add_argument("--minutes", type=float, default=10, help="shared among the targets")
    default = platformdirs.user_cache_path("portkernel-fuzz")
    parser.add_argument("--folder", type=Path, default=default, help="for the corpus and faults")
    options = parser.parse_args()
    os.environ["OPENBLAS_NUM_THREADS"] = "1"

    # It stays on throughout, since the kernel imports late.
    with atheris.instrument_imports(include=["port"], enable_loader_override=False):
        from fuzz.engine import fuzz
        from fuzz.targets import TARGETS
        from fuzz.world import World

        if unknown := [name for name in options.targets if name not in TARGETS]:
            parser.error(f"there is no target {unknown[0]}; try {', '.join(TARGETS)}")
        names, total, failed = options.targets or list(TARGETS), 0, False
        for name in names:
            with tempfile.TemporaryDirectory(prefix="portkernel-fuzz-") as scratch:
                target = TARGETS[name](World(Path(scratch)))
                for seed in target.seeds:  # so that imports are not taken for a hang
                    target.run(seed)
                runs = fuzz(name, target, options.minutes * 60 / len(names), options.folder)
            faults = sorted(f for f in (options.folder / "faults" / name).iterdir() if not f.suffix)
            print(f"{name}: {runs:,} executions", *faults, sep="\n  fault: ", flush=True)
            total, failed = total + runs, failed or bool(faults)
    times = os.times()
    print(f"{total:,} executions in {times.children_user + times.children_system:.0f} CPU seconds")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
