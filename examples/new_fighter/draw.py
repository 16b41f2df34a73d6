"""Draw Bolt, a small robot. It stands in for a paint program and a table tool.

Run it beside bolt.s. It writes bolt.png, an indexed sheet, and boxes.bin.
"""

import struct
from pathlib import Path

from PIL import Image, ImageDraw

CELL = (96, 80)
CLEAR, INK, STEEL, BRASS, GLOW = range(5)
# Channels that are multiples of 17 are exact on the board.
COLOURS = [(255, 0, 255), (17, 17, 34), (153, 170, 204), (238, 170, 34), (85, 255, 238)]
RIVAL = [(255, 0, 255), (17, 17, 34), (204, 102, 102), (221, 221, 221), (255, 238, 85)]


def robot(sag: int = 0, stride: int = 0, reach: int = 0) -> Image.Image:
    """It faces right, and stands at the middle of the cell's bottom edge."""
    cell = Image.new("P", CELL, CLEAR)
    pen = ImageDraw.Draw(cell)
    for left in (36 - stride, 51 + stride):
        pen.rectangle((left, 56, left + 9, 79), BRASS, INK)
    pen.rounded_rectangle((32, 26 + sag, 63, 59), 5, STEEL, INK)
    pen.rectangle((36, 6 + sag, 61, 26 + sag), STEEL, INK)
    pen.rectangle((48, 12 + sag, 61, 17 + sag), GLOW, INK)
    pen.rectangle((44, 34 + sag, 60 + reach, 41 + sag), BRASS, INK)
    pen.ellipse((57 + reach, 31 + sag, 69 + reach, 44 + sag), STEEL, INK)
    return cell


def spark(radius: int) -> Image.Image:
    cell = Image.new("P", CELL, CLEAR)
    ImageDraw.Draw(cell).regular_polygon((48, 70, radius), 6, fill=GLOW, outline=INK)
    return cell


def main(folder: Path) -> None:
    frames = [robot(), robot(sag=2), robot(stride=6), robot(reach=24), spark(9), spark(6)]
    sheet = Image.new("P", (CELL[0] * len(frames), CELL[1]))
    rows = [*COLOURS, *[(0, 0, 0)] * (16 - len(COLOURS)), *RIVAL]  # a palette to each 16
    sheet.putpalette([channel for colour in rows for channel in colour])
    for number, frame in enumerate(frames):
        sheet.paste(frame, (CELL[0] * number, 0))
    sheet.save(folder / "bolt.png", transparency=CLEAR)
    # The body, the jab and the shot: x, half the width, y, half the height.
    boxes = [(0, 16, 37, 37), (32, 14, 42, 10), (0, 9, 10, 9)]
    (folder / "boxes.bin").write_bytes(b"".join(struct.pack(">4h", *box) for box in boxes))


if __name__ == "__main__":
    main(Path(__file__).parent)
