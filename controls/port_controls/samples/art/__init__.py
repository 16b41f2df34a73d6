"""The sample games' pictures, drawn with integers only so that every machine gets the same."""
