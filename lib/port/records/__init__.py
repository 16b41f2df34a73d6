"""Reading workspaces and receipts."""
