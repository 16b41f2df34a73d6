"""Refusing what is past a limit, under a 1 GB memory cap: `python benchmarks/limits.py [--json]`.

Exits 1 if a refusal takes more than a second or is not the one expected, or if a set with 128 MiB
of graphics does not load. With --json it only reports, which is how the tests use it.
"""

import json
import os
import resource
import sys
import tempfile
import time
import zipfile
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # numpy reserves address space for each core

import _oversized as make
from _oversized import GIB, MIB, ROM

import port
from port.boards.load import load_image
from port.build.patching import apply
from port.core.read import read_given
from port.plan.graphics.png import read_png
from port.rom.containers import Container

CAP, TARGET = 10**9, 1.0


def unpack(path):
    container = Container(path)
    list(container.read(container.members))


def patch(path):
    apply(path.with_name("rom.bin"), path, path.with_name("out.bin"))


def patch_set(path):
    apply(path.with_name("rom.zip"), path, path.with_name("out.zip"))


def rebuild(path):
    port.apply_package(path, [path.with_name("rom.bin")], path.with_name("out.bin"))


def picture(path):
    read_png(read_given(path, 128 * MIB))


def toml(path):
    read_given(path, MIB).toml()


def cases():
    """A name, the file (or the size of an empty one), what reads it, and what the refusal says."""
    big = 2 * GIB
    yield "zip that unpacks to 2 GiB", make.zip_of_zeros(big, big), unpack, "unpacks to"
    yield "zip with a 1/2 GiB file", make.zip_of_zeros(big // 4, big // 4), unpack, "268,435,456"
    yield "zip that hides 2 GiB", make.zip_of_zeros(big, 1024), unpack, "damaged"
    yield "zip of 89,000 files", make.zip_of_many(89_000), unpack, "4,096 files"
    yield "zip of 200,000 files", make.zip_of_many(200_000), unpack, "directory of more"
    yield "zip with deep folders", make.zipped({"a/" * 30_000 + "a": b""}), unpack, "8 deep"
    nested = make.zipped({"a.zip": make.zip_of_zeros(big, big)})
    yield "zip of zips", nested, load_image, "holds archives"

    seven = make.seven_of_zeros
    yield "7z that unpacks to 2 GiB", seven(big, big), unpack, "unpacks to"
    yield "7z with a 2 GiB link", seven(big, big, attributes=make.LINK), unpack, "unpacks to"
    yield "7z that hides 2 GiB", seven(big, 1024), unpack, "damaged"
    yield "7z that hides it by deflate", seven(big, 1024, make.DEFLATE), unpack, "damaged"
    yield "7z that hides it by Zstandard", seven(big, 1024, make.ZSTD), unpack, "damaged"
    yield "7z with a 3 GiB dictionary", seven(MIB, MIB, make.HUGE_LZMA2), unpack, "more memory"
    yield "7z of a billion files", make.seven(b"\1\5" + make.wide(GIB)), unpack, "4,096 files"
    yield "7z with a 2 GiB directory", make.seven_with_directory(big), unpack, "directory of more"

    yield "patch of 2 GiB", big, patch, "the limit for a patch"
    yield "IPS of 2 million records", make.ips("000000 0001 00", 2 * MIB), patch, "1,048,576"
    yield "IPS that writes 4 GiB", make.ips("000000 0000 ffff 00", 65536), patch, "256 MiB"
    bundle = make.zipped({f"{n}.ips": make.ips("ffffff 0001 00") for n in range(128)})
    yield "IPS patches that make 2 GiB", bundle, patch_set, "805,306,368"
    yield "BPS that makes 2 GiB", make.bps(big + 1, big), patch, "268,435,456"
    yield "BPS that hides 2 GiB", make.bps(1024, big), patch, "past the size"

    yield "package of 2 GiB", big, rebuild, "67,108,864"
    yield "package of 20 million values", b"[" + b"[]," * 20 * MIB + b"0]", rebuild, "4,194,304"
    yield "package of a million faults", make.package([0] * MIB), rebuild, "and more"
    yield "package 100,000 deep", b"[" * 100_000, rebuild, "nested too deeply"
    yield "package that copies 2 GiB", make.copying(2048), rebuild, "copies more than"

    yield "PNG of a billion pixels", make.png(32767), picture, "67,108,864 pixels"
    text = b"zTXta\0\0\x78\x9c" + make.deflated_zeros(big)
    yield "PNG with 2 GiB of text", make.png(16, text), picture, "damaged"
    yield "TOML 100,000 deep", b"a = " + b"[" * 100_000, toml, "64 deep"
    yield "TOML key of 100,000 parts", b"a." * 100_000 + b"a = 1", toml, "64 deep"


def refusals(folder):
    """Any other kind of error ends the run."""
    (folder / "rom.bin").write_bytes(ROM)
    (folder / "rom.zip").write_bytes(make.zipped({str(n): b"" for n in range(128)}))
    path = folder / "given"
    for name, made, read, expected in cases():
        with path.open("wb") as file:
            (file.truncate if isinstance(made, int) else file.write)(made)
        said, start = "it was accepted", time.process_time()
        try:
            read(path)
        except port.PortError as error:
            said = str(error)
        seconds = time.process_time() - start
        yield {"case": name, "said": said, "expected": expected, "seconds": seconds}


def largest_real_set(path):
    """Seconds to load it. Its files are numbered as docs/rom-sets.md says."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("big.03", ROM)
        archive.writestr("big.key", b"\xff" * 20)
        for number in (13, 15, 17, 19):
            archive.writestr(f"big.{number}m", bytes(32 * MIB))
    start = time.process_time()
    assert len(load_image(path, board="cps2x").graphics()) == 128 * MIB
    return time.process_time() - start


def main():
    resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP))
    with tempfile.TemporaryDirectory() as name:
        rows = list(refusals(Path(name)))
        written = sorted(path.name for path in Path(name).glob("out*"))
        loading = largest_real_set(Path(name) / "big.zip")
    if "--json" in sys.argv:
        print(json.dumps({"refusals": rows, "written": written, "loading": loading}))
        return 0
    for row in rows:
        wrong = "" if row["expected"] in row["said"] else f"  WRONG: {row['said'][:300]}"
        print(f"{row['case']:34}{row['seconds']:6.2f} s{wrong}")
    print(f"{'128 MiB of graphics load in':34}{loading:6.2f} s")
    return int(any(row["seconds"] > TARGET or row["expected"] not in row["said"] for row in rows))


if __name__ == "__main__":
    sys.exit(main())
