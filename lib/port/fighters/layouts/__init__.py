"""The answer of `layouts`: each record format, what leads to it, and the code that proves it."""
