"""The context tools, which summarise a workspace's ports, records and notes."""
