"""The merge classifier. `run.classify` is the way in; docs/merge.md states the rules."""
