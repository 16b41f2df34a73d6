"""Give a new fighter its rows, and teach the host's code its id."""
