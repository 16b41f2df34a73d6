"""Every format has a sample of its current number, and refuses a later number."""

import re
from pathlib import Path

import pytest

import port
from port.build.package.format import read_package
from port.cli.demo_files import write_demo
from port.cli.managed_block import with_block
from port.core.read import read_inside
from port.rig.request import read_authorisation, read_request
from port.workspace.allocations import read_ledger
from port.workspace.build_receipts import parse_build_receipt
from port.workspace.receipts import parse_receipt
from port.workspace.retail_receipts import read_receipts
from port.workspace.source_index import parse_index

LIB = Path(port.__file__).parent
NUMBER = re.compile(r'(format"?(?:=| = |: ))(\d+)')
PROGRAM = "a983c2637d4702ff57a35cf33527305f5b9b5c44323cb9ab558dfbe747038299"


def parsed(parse):
    return lambda root, name: parse(read_inside(root, name))


def said(ask):
    return lambda root, _: [
        f"{f.message} {f.next}" for f in ask(port.open_workspace(root)).findings
    ]


judged = said(lambda workspace: port.acceptance(workspace, "toy"))

# By format constant: each sample, and how it is opened. None if no code reads it back.
SAMPLES = {
    "build/package/format.py PACKAGE_FORMAT": {
        "toy.package.json": lambda root, name: read_package(root / name)
    },
    "cli/demo_files.py _FORMAT": {".portkernel-demo.json": lambda root, _: write_demo(root)},
    "cli/managed_block.py FORMAT": {
        "notes.md": parsed(lambda file: with_block(file.data, "", "notes"))
    },
    "games/read.py FORMAT": {"game.toml": lambda root, _: port.read_game(root)},
    "plan/config/build.py CONFIG_FORMAT": {"builds/toy.toml": said(lambda w: port.check(w, "toy"))},
    "evidence/acceptance/model.py CONTRACT_FORMAT": {"contracts/toy.toml": judged},
    "evidence/acceptance/model.py LEDGER_FORMAT": {
        "acceptance/toy.jsonl": judged,
        "receipts/objections/toy/18de229fe646.json": None,  # only its name is read
    },
    "evidence/acceptance/model.py RUN_FORMAT": {"receipts/runs/first.json": judged},
    "workspace/allocations.py LEDGER_FORMAT": {
        "ledgers/line.toml": lambda root, _: read_ledger(root, "line"),
        "ledgers/variables.toml": lambda root, _: read_ledger(root, "variables"),
    },
    "workspace/build_receipts.py BUILD_FORMAT": {
        "receipts/builds/toy.json": parsed(parse_build_receipt),
        "build-receipt-2.json": parsed(parse_build_receipt),
    },
    "evidence/facts/model.py FACTS_FORMAT": {"facts.jsonl": said(port.facts)},
    "workspace/receipts.py RECEIPT_FORMAT": {
        "control.json": parsed(parse_receipt),
        "controls-2/toy.json": parsed(parse_receipt),
    },
    "workspace/source_index.py SOURCES_FORMAT": {"controls-2/sources.json": parsed(parse_index)},
    "workspace/retail_receipts.py RETAIL_FORMAT": {
        "receipts/retail/toy-a983c2637d4702ff-1.json": lambda root, _: [
            str(receipt) for _, receipt in read_receipts(root, PROGRAM)
        ]
    },
    "workspace/port_toml.py WORKSPACE_FORMAT": {
        "port.toml": lambda root, _: port.open_workspace(root)
    },
    "rig/evidence.py _REPORT_FORMAT": {"runs/first/report.json": None},
    "rig/request.py FORMAT": {
        "requests/first.json": lambda root, _: read_request(root, "first"),
        "requests/first.authorisation.json": lambda root, _: read_authorisation(
            root, "first", read_request(root, "first")[1]
        ),
    },
}
READ = {name: read for files in SAMPLES.values() for name, read in files.items() if read}


def format_constants():
    for path in LIB.rglob("*.py"):
        for line in re.findall(r"(?m)^(?:\w*FORMAT(?:: \w+)? = )+\d+", path.read_text("utf-8")):
            *names, number = re.sub(r": \w+", "", line).split(" = ")
            for name in names:
                yield f"{path.relative_to(LIB).as_posix()} {name}", int(number)


def test_each_format_has_a_sample_of_its_current_number(root):
    newest = {
        constant: max(int(NUMBER.search(read_inside(root, name).text())[2]) for name in files)
        for constant, files in SAMPLES.items()
    }
    assert dict(format_constants()) == newest, "Add a sample: see samples/README.md."


@pytest.mark.parametrize("name", READ)
def test_a_later_format_is_refused_with_the_remedy(root, name):
    text = read_inside(root, name).text()
    (root / name).write_bytes(NUMBER.sub(r"\g<1>99", text).encode())
    try:
        messages = READ[name](root, name)
    except port.PortError as error:
        messages = [str(error)]
    refusals = " ".join(text for text in messages if "has format 99; this version" in text)
    assert "Upgrade portkernel." in refusals
    assert "Restore" not in refusals  # which would lose what the later version wrote
