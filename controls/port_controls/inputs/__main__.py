"""`fetch` fills the input cache. `record` makes the stored MAME traces again."""

import argparse
import sys

from port.core.errors import PortError
from port_controls.inputs import airstriker, amitools, aros, aros_2013, compiled, patchers
from port_controls.inputs.cache import cache_folder
from port_controls.inputs.lua_sibling import sibling
from port_controls.worker import outcomes_of

# These controls work out what to link or patch as they run, so only running them makes it all.
_BUILDERS = ("rebase", "merge")


def fetch() -> None:
    airstriker.rom()
    amitools.archive()
    aros.main()
    aros.extension()
    aros_2013.main()
    sibling()
    for name in compiled.NAMES:
        for base in (compiled.LOW, compiled.HIGH):
            for level in compiled.LEVELS:
                compiled.link(name, base, level)
    patchers.archives()
    for module in _BUILDERS:
        for outcome in outcomes_of(f"port_controls.checks.{module}"):
            if outcome.verdict != "pass":
                cause = f"the inputs of {module}'s {outcome.name} may be incomplete"
                raise PortError(cause, outcome.reason)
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
