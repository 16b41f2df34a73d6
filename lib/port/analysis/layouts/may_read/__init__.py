"""May-read analysis: every read that an address may get. It judges data that has no format."""
