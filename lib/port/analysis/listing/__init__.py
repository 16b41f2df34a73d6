"""What is at an address, what refers to it, and where some bytes occur."""
