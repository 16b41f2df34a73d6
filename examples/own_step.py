"""A porter's own build script: the config does the port, and one more step adds a negative.

In the folder that `portkernel demo` writes:  python own_step.py vesper
"""

import sys

import port


def negative(draft: port.Draft) -> None:
    """Give the host's first fighter inverted colours, in new space."""
    row = draft.address("palettes")  # wherever this build has put the table
    colours = draft.read(int.from_bytes(draft.read(row, 4)), 0x40)
    inverted = bytes(byte ^ (0xFF if at % 2 else 0x0F) for at, byte in enumerate(colours))
    address = draft.add("negative.colours", inverted)
    draft.patch("negative.row", row, address.to_bytes(4))


def main(config: str) -> int:
    built = port.build_set(port.open_workspace(), config, steps=[negative])
    for finding in built.findings:
        print(f"{finding.severity}: {finding.place}: {finding.message}")
    print(built.result.launch or "Nothing to launch.")
    return 0 if built.result.written else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
