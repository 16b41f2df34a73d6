"""The rebase planner: list what must change when address ranges move to given places."""
