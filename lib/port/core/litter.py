"""Recognise files that operating systems leave behind, such as .DS_Store."""

_NAMES = {
    *("__macosx", ".ds_store", "thumbs.db", "ehthumbs.db", "desktop.ini"),
    *("$recycle.bin", "system volume information"),
}
# A download's mark of origin becomes a file when it leaves NTFS. WSL may respell the colon.
_STREAMS = tuple(f"{colon}zone.identifier" for colon in (":", "\uf03a"))


def is_litter(name: str) -> bool:
    name = name.lower().removesuffix(":$data")
    return name in _NAMES or name.endswith(_STREAMS)
