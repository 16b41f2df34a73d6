"""Measure a donor's fighter for a host: its bytes, references and assumptions."""
