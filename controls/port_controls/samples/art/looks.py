"""What tells the fighters apart: colours, build, and what they wear or grow."""

from collections.abc import Mapping
from typing import Literal

from attrs import frozen

from port_controls.samples.art.canvas import Ink, Point, flat, ramp, shaded

SKIN, COAT, LEGS, TRIM = (shaded(pen) for pen in (1, 4, 7, 10))
DARK, WHITE, EYE = flat(0), flat(13), flat(14)
PALE: Ink = (0, 3, 13, 13)


@frozen
class Extra:
    """A stroke that hangs from a joint."""

    layer: Literal["back", "body", "ears", "face"]  # painted in this order, among the limbs
    joint: Literal["hip", "chest", "head"]
    start: Point
    end: Point
    radii: tuple[int, int]
    ink: Ink
    sway: int = 0  # how far its end swings as the body moves


@frozen
class Look:
    colours: tuple[int, int, int, int]  # skin, coat, legs, trim
    eye: int
    extras: tuple[Extra, ...]
    spokes: int  # around the shot; none makes it a crescent
    head: int = 13
    torso: tuple[int, int] = (9, 11)  # radii at the hip and the chest
    limb: int = 5
    fist: int = 6
    scale: int = 16
    smoothness: int = 1  # pictures to a key frame

    def palette(self, *, second: bool = False) -> list[int]:
        """Sixteen colour words. The second palette swaps the clothes around."""
        skin, coat, legs, trim = self.colours
        order = (skin, trim, coat, legs) if second else self.colours
        colours = [0x112, *(shade for rgb in order for shade in ramp(rgb)), 0xFFF, self.eye, 0]
        return [0xF000 | rgb for rgb in colours]


_BELT = Extra("body", "hip", (-7, 2), (8, 2), (3, 3), TRIM)

LOOKS: Mapping[str, Look] = {
    "vesper": Look(
        (0xFCB, 0x83D, 0x337, 0xF49),
        eye=0xB16,
        spokes=0,
        torso=(8, 10),
        limb=4,
        fist=5,
        extras=(
            Extra("back", "chest", (-4, 3), (-19, -22), (6, 10), LEGS, 2),
            Extra("back", "chest", (-4, 8), (-31, 9), (4, 2), TRIM, 3),
            _BELT,
            Extra("body", "chest", (-6, 8), (8, 7), (4, 4), TRIM),
            Extra("ears", "head", (6, 8), (13, 25), (6, 1), COAT),
            Extra("ears", "head", (-4, 2), (-9, -7), (13, 7), COAT, 1),
            Extra("face", "head", (-6, 9), (-13, 26), (7, 1), COAT),
            Extra("face", "head", (-4, 9), (11, 8), (7, 3), COAT),
        ),
    ),
    "tock": Look(
        (0xABC, 0xD93, 0x678, 0xE32),
        eye=0x0AD,
        spokes=8,
        torso=(11, 14),
        limb=4,
        fist=8,
        extras=(
            Extra("back", "chest", (-10, -2), (-23, -2), (2, 2), SKIN),
            Extra("back", "chest", (-25, -2), (-25, 7), (2, 5), COAT, 1),
            Extra("back", "chest", (-25, -2), (-25, -11), (2, 5), COAT, -1),
            Extra("body", "chest", (5, -3), (5, -3), (7, 7), PALE),
            Extra("body", "chest", (5, -3), (7, 1), (0, 0), DARK, 1),
            Extra("ears", "head", (-1, 10), (-3, 21), (2, 1), LEGS),
            Extra("ears", "head", (-3, 22), (-3, 22), (4, 4), TRIM),
            Extra("face", "head", (-8, 0), (-8, 0), (5, 5), COAT),
        ),
    ),
    "juniper": Look(
        (0xDA6, 0x3B4, 0x853, 0xBE3),
        eye=0x163,
        spokes=3,
        head=12,
        torso=(8, 9),
        limb=4,
        fist=5,
        extras=(
            Extra("body", "hip", (-3, 2), (-13, -10), (6, 1), COAT, 1),
            Extra("body", "hip", (4, 2), (12, -10), (6, 1), COAT, 1),
            Extra("body", "hip", (0, 2), (0, -12), (6, 1), TRIM),
            Extra("ears", "head", (-6, 4), (-26, 8), (7, 1), COAT, 2),
            Extra("ears", "head", (-4, 7), (-19, 22), (7, 1), TRIM, 2),
            Extra("ears", "head", (1, 8), (-2, 27), (7, 1), COAT, 2),
            Extra("face", "head", (-5, 8), (14, 10), (6, 1), COAT),
            Extra("face", "head", (-7, -1), (-17, 2), (3, 1), SKIN),
        ),
    ),
    "basalt": Look(
        (0x889, 0x667, 0x556, 0xF71),
        eye=0xF40,
        spokes=5,
        head=10,
        torso=(12, 18),
        limb=7,
        fist=9,
        scale=31,
        smoothness=6,
        extras=(
            Extra("back", "chest", (-10, 8), (-25, 22), (8, 1), TRIM),
            Extra("back", "chest", (-12, -2), (-29, 3), (7, 1), TRIM),
            Extra("body", "chest", (8, -1), (8, -1), (5, 5), TRIM),
            Extra("body", "hip", (-9, 1), (10, 1), (3, 3), SKIN),
            Extra("ears", "head", (4, 6), (9, 15), (4, 1), TRIM),
            Extra("face", "head", (-5, 6), (-10, 15), (4, 1), TRIM),
            Extra("face", "head", (0, 5), (10, 4), (2, 2), LEGS),
            Extra("face", "head", (0, -8), (8, -8), (4, 4), SKIN),
        ),
    ),
    "marlin": Look(
        (0xEA7, 0xDDE, 0x25C, 0x2BE),
        eye=0x138,
        spokes=4,
        extras=(
            Extra("body", "chest", (-9, -3), (10, -3), (1, 1), flat(8)),
            Extra("body", "chest", (-9, -9), (8, -9), (1, 1), flat(8)),
            Extra("body", "chest", (3, 8), (11, -2), (4, 1), TRIM, 1),
            Extra("ears", "head", (-10, 8), (-25, 2), (2, 2), LEGS, 2),
            Extra("face", "head", (-9, 8), (10, 9), (3, 3), LEGS),
            Extra("face", "head", (-10, 13), (10, 14), (5, 5), COAT),
        ),
    ),
    "ember": Look(
        (0xF82, 0xC22, 0x533, 0xFD3),
        eye=0x420,
        spokes=6,
        head=12,
        torso=(8, 10),
        limb=4,
        fist=5,
        extras=(
            Extra("back", "hip", (-28, 10), (-37, 24), (7, 1), PALE, 2),
            Extra("back", "hip", (-6, -1), (-26, 8), (3, 9), SKIN),
            _BELT,
            Extra("ears", "head", (5, 7), (9, 23), (6, 1), SKIN),
            Extra("face", "head", (-5, 8), (-9, 24), (6, 1), SKIN),
            Extra("face", "head", (6, -6), (18, -5), (5, 3), PALE),
            Extra("face", "head", (20, -4), (20, -4), (2, 2), DARK),
        ),
    ),
    "bruin": Look(
        (0xA63, 0x297, 0x742, 0xEB5),
        eye=0x210,
        spokes=2,
        torso=(15, 16),
        limb=7,
        fist=7,
        scale=18,
        extras=(
            Extra("back", "hip", (-16, -2), (-16, -2), (5, 5), SKIN),
            Extra("body", "hip", (-12, 0), (12, 0), (3, 3), LEGS),
            Extra("body", "hip", (6, 0), (6, 0), (6, 6), TRIM),
            Extra("ears", "head", (7, 12), (7, 12), (5, 5), SKIN),
            Extra("face", "head", (-8, 11), (-8, 11), (5, 5), SKIN),
            Extra("face", "head", (8, -6), (13, -6), (5, 5), TRIM),
            Extra("face", "head", (16, -4), (16, -4), (2, 2), DARK),
        ),
    ),
    "quill": Look(
        (0xEEF, 0x4AB, 0xFB2, 0xE6A),
        eye=0x203,
        spokes=1,
        head=12,
        torso=(11, 10),
        limb=3,
        fist=5,
        extras=(
            Extra("back", "hip", (-6, 0), (-29, 9), (6, 1), TRIM, 2),
            Extra("back", "hip", (-6, -2), (-30, -4), (6, 1), COAT, 2),
            Extra("body", "chest", (5, -2), (4, -13), (6, 7), SKIN),
            Extra("ears", "head", (-1, 8), (-7, 25), (5, 1), TRIM, 2),
            Extra("ears", "head", (-4, 6), (-21, 17), (5, 1), TRIM, 2),
            Extra("face", "head", (10, -5), (26, -7), (4, 1), LEGS),
        ),
    ),
}

EFFECT_PALETTE = [
    0xF000 | rgb for rgb in (0x112, *ramp(0xFC2), *ramp(0xBAA), *ramp(0xF62), *[0xFFF] * 6)
]
