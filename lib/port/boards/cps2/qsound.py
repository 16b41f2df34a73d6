"""The program of the sound chip. MAME will not start without it, and non-merged sets carry it."""

QSOUND_NAME, QSOUND_SIZE = "dl-1425.bin", 0x6000
