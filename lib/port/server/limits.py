"""The server's size limits. `server_manifest` reports them."""

MESSAGE_BYTES = 1 << 20
REPLY_BYTES = 8 << 20
DEFAULT_REPLY_BYTES = 8000  # the whole line, unless the caller gives a `limit`
PAGE_ITEMS = 5000
KEPT_ROMS = 4
KEPT_RESULTS = 16
LISTED_ROMS = 16  # in one argument; all are in memory at once
