"""What each emulator needs beside the set."""
