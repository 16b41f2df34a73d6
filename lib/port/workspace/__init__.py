"""Read a workspace: port.toml, ROM sets, hints, ledgers, receipts and the cache."""
