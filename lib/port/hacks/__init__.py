"""The merge classifier: can these hacks be combined? Start at `run.classify`."""
