"""The study of one port, from donor to host."""
