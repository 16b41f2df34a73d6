"""Painting fighters, their shots and the engine's effects."""

from port_controls.samples.art.canvas import CLEAR, COMPASS, Canvas, Point, dimmed, flat, shaded
from port_controls.samples.art.looks import COAT, DARK, EYE, LEGS, SKIN, TRIM, WHITE, Look
from port_controls.samples.art.poses import SHADOW, Pose

_CENTRE = (0, 0)


def fighter(look: Look, pose: Pose, *, hurt: bool) -> Canvas:
    canvas = Canvas.blank(80, 112, 32, look.scale)
    swing = (pose.head[1] + pose.near_foot[0]) % 4 - 2

    def extras(layer: str) -> None:
        for extra in look.extras:
            if extra.layer == layer:
                joint = getattr(pose, extra.joint)
                end = _plus(_plus(joint, extra.end), (0, swing * extra.sway // 2))
                canvas.stroke(_plus(joint, extra.start), end, extra.radii, extra.ink)

    def leg(side: int, knee: Point, foot: Point) -> None:
        legs, trim = (dimmed(LEGS), dimmed(TRIM)) if side > 0 else (LEGS, TRIM)
        canvas.stroke(knee, foot, (look.limb + 1, look.limb), legs)
        canvas.stroke(_plus(pose.hip, (3 * side, -1)), knee, (look.limb + 2, look.limb + 1), legs)
        canvas.stroke(foot, _plus(foot, (6, -1)), (5, 4), trim)

    def arm(side: int, elbow: Point, hand: Point) -> None:
        canvas.stroke(elbow, hand, (look.limb, look.limb), SKIN)
        canvas.stroke(_plus(pose.chest, (5 * side, 2)), elbow, (look.limb + 1, look.limb), COAT)
        canvas.disc(hand, look.fist, TRIM)

    extras("back")
    arm(1, pose.far_elbow, pose.far_hand)
    leg(1, pose.far_knee, pose.far_foot)
    leg(-1, pose.near_knee, pose.near_foot)
    canvas.stroke(_plus(pose.hip, (0, 2)), pose.chest, look.torso, COAT)
    extras("body")
    extras("ears")
    canvas.disc(pose.head, look.head, SKIN)
    _face(canvas, pose.head, look.head, hurt=hurt)
    extras("face")
    arm(-1, pose.near_elbow, pose.near_hand)
    return canvas


def _face(canvas: Canvas, head: Point, radius: int, *, hurt: bool) -> None:
    for x in (radius - 11, radius - 4):
        if hurt:
            canvas.stroke(_plus(head, (x - 2, 1)), _plus(head, (x + 1, -1)), (1, 0), DARK)
        else:
            canvas.stroke(_plus(head, (x, 1)), _plus(head, (x, -1)), (2, 2), WHITE)
            canvas.stroke(_plus(head, (x + 1, 1)), _plus(head, (x + 1, -1)), (1, 1), EYE)
    mouth = int(hurt)
    canvas.stroke(_plus(head, (3, -7)), _plus(head, (7, -7)), (mouth, mouth), DARK)


def shot(look: Look, number: int) -> Canvas:
    """Pictures 0 to 3 fly, and 4 to 6 burst."""
    canvas = Canvas.blank(40, 32, 32, look.scale)
    if number >= 4:
        age = number - 4
        for direction in range(age % 2, 16, 2):
            canvas.disc(_towards(direction, 9 + 7 * age), 5 - age, TRIM)
        return canvas
    for row, length in ((6, 24), (-6, 27), (0, 32)):
        canvas.stroke((-6, row), ((number + row) % 4 * 2 - length - 4, row), (3, 0), flat(12))
    for spoke in range(look.spokes):
        canvas.stroke(_CENTRE, _towards(spoke * 16 // look.spokes + number, 15), (6, 2), TRIM)
    if look.spokes:
        canvas.disc(_CENTRE, 9, TRIM)
        canvas.disc((1, 1), 3 + number % 2, WHITE)
    else:
        canvas.disc(_CENTRE, 14, (10, 11, 12, 13))
        canvas.disc(_towards(6 + number, 8), 11, flat(CLEAR))
    return canvas


def effect(number: int) -> Canvas:
    """Three pictures each of a spark, dust and stars; then the shadow."""
    canvas = Canvas.blank(40, 32, 32)
    kind, age = divmod(number, 3)
    if number == SHADOW:
        canvas.stroke((-17, -1), (17, -1), (3, 3), DARK)
    elif kind == 0:
        for direction in range(age % 2, 16, 2):
            inner, outer = _towards(direction, 6 * age), _towards(direction, 14 + 5 * age)
            canvas.stroke(inner, outer, (4 - age, 1), (8, 2, 3, 13))
    elif kind == 1:
        for side in (-2, 2, -1, 1):
            centre = side * (6 + 4 * age), 2 * age - abs(side) * 2
            canvas.disc(centre, 7 - 2 * age, (4, 5, 6, 6))
    else:
        for star in range(3):
            x, y = _towards(5 * star + 2 * age, 18)
            for point in range(0, 16, 4):
                tip = _plus((x, y // 3), _towards(point, 6))
                canvas.stroke((x, y // 3), tip, (2, 0), (2, *shaded(1)[1:]))
    return canvas


def _plus(point: Point, offset: Point) -> Point:
    return point[0] + offset[0], point[1] + offset[1]


def _towards(direction: int, distance: int) -> Point:
    x, y = COMPASS[direction % 16]
    return x * distance // 16, y * distance // 16
