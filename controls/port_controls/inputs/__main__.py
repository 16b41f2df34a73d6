"""`fetch` fills the input cache. `record` makes the stored MAME traces again."""

import argparse
import sys

from port.core.errors import PortError
from port_controls.inputs import airstriker, amitools, aros, compiled, patchers
from port_controls.inputs.cache import cache_folder


def fetch() -> None:
    airstriker.rom()
    amitools.programs("gcc")
    aros.main()
    aros.extension()
    for name in compiled.NAMES:
        for base in (compiled.LOW, compiled.HIGH):
            for level in compiled.LEVELS:
                compiled.link(name, base, level)
    patchers.archives()
    print(f"The inputs are in {cache_folder()}")


def record() -> None:
    for program in (aros, airstriker):
        for trace, count in program.record().items():
            print(f"{trace}: {count:,} addresses")


if __name__ == "__main__":
    actions = {"fetch": fetch, "record": record}
    parser = argparse.ArgumentParser(prog="python -m port_controls.inputs", description=__doc__)
    parser.add_argument("action", choices=actions)
    try:
        actions[parser.parse_args().action]()
    except PortError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
