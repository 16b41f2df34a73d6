"""Measure what a fighter draws, and how each game's engine reads its sprites."""
