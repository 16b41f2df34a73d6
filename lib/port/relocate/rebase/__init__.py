"""The rebase planner: what must change when blocks move."""
