"""One HTML page for a port. `gather` asks the operations, and `page` lays their answers out."""
