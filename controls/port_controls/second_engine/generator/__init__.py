"""From a seed to two games and their truth. `games.generate` is the way in."""
