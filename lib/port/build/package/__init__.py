"""A port package: how to make a build from the games, with none of their bytes."""
