"""Every set of the real catalogue, in archives of which only the directory exists."""

import pytest

from port.boards.cps2.catalogue import catalogue, known_set
from port.boards.load import load_image
from port.core.errors import RomError
from port.rom.archives import Entry
from port.rom.choose import choose_set
from port.rom.containers import Container
from port.rom.finder import Finder

SETS = list(catalogue().sets.values())


class Directory(Container):
    def __init__(self, path, files):
        self.files = files
        super().__init__(path)

    def _entries(self):
        return [Entry(index, *file) for index, file in enumerate(self.files)]


def chosen(path, files):
    return choose_set(Directory(path, files), catalogue(), None).known


def test_the_census():
    assert (len(SETS), sum(known.parent is None for known in SETS)) == (318, 40)


def test_every_set_is_known_by_its_hashes_alone(tmp_path):
    for known in SETS:
        files = [(f"file{n}", *part.checksum) for n, part in enumerate(known.files)]
        assert chosen(tmp_path / "x.zip", files) == known


def test_every_split_clone_is_known_by_its_own_files(tmp_path):
    for known in SETS:
        own = [part for part in known.files if part.checksum not in catalogue().inherited(known)]
        assert chosen(tmp_path / "x.zip", [(p.name, *p.checksum) for p in own]) == known


def test_every_layout_is_known_by_its_names_alone(tmp_path):
    for known in SETS:
        files = [(part.name, part.size, 0) for part in known.files]
        assert chosen(tmp_path / f"{known.name}.zip", files) == known


def test_every_set_comes_out_of_its_merged_archive(tmp_path):
    for parent in (known for known in SETS if known.parent is None):
        family = [parent, *(known for known in SETS if known.parent == parent.name)]
        paths = {}
        for known in family:
            for part in known.files:
                paths.setdefault(part.checksum, f"{known.name}/" * (known != parent) + part.name)
        files = [(path, *checksum) for checksum, path in paths.items()]
        archive = Directory(tmp_path / f"{parent.name}.zip", files)
        choice = choose_set(archive, catalogue(), None)
        assert choice.known == parent
        assert set(choice.other_sets) == {known.name for known in family[1:]}
        for known in family:
            finder = Finder(archive, catalogue(), known)
            assert all(finder.find(part).member.checksum == part.checksum for part in known.files)


def test_the_bootleg_on_other_hardware_is_refused(pack):
    files = {part.name: b"x" for part in known_set("gigaman2").files}
    with pytest.raises(RomError, match=r"gigaman2.*other hardware.*megaman2"):
        load_image(pack("giga.zip", files))


def test_a_clone_of_a_cps1_game_takes_a_file_from_it(pack):
    known = known_set("mmancp2u")
    files = {part.name: bytes(part.size) for part in known.layout.parts("program")}
    files |= {known.layout.parts("key")[0].name: bytes(20)}
    parent = {"rcmu_21a.6f": b"AB" + files.pop("rcm.05b")[2:]}
    with pytest.raises(RomError, match=r"megaman\.zip"):
        load_image(pack("mmancp2u.zip", files))
    pack("megaman.zip", parent)
    assert load_image(pack("mmancp2u.zip", files)).program.read(0x100000, 2, "data") == b"BA"


@pytest.mark.parametrize("family", ["mvsc", "xmvsf", "ssf2"])
def test_a_merged_archive_of_unknown_contents_goes_by_names(tmp_path, family):
    members = [known_set(family), *(known for known in SETS if known.parent == family)]
    paths = {}
    for known in members:
        for part in known.files:
            paths.setdefault(part, f"{known.name}/" * bool(known.parent) + part.name)
    files = [(path, part.size, n) for n, (part, path) in enumerate(paths.items())]
    archive = Directory(tmp_path / f"{family}.zip", files)
    assert choose_set(archive, catalogue(), None).known.name == family
    for known in members:
        finder = Finder(archive, catalogue(), known)
        assert [finder.find(p).member.entry.path for p in known.files] == [
            paths[p] for p in known.files
        ]
