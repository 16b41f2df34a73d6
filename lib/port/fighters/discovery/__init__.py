"""Id-table discovery: find the tables that the id indexes, from the offset of the id field."""
