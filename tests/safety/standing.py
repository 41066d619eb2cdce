"""The keypoints of someone of 1.75 m who stands on a floor 0.8 m below the base, and faces along −x."""

_TRUNK = {"pelvis": 0.93, "spine": 1.15, "neck": 1.44, "head": 1.64}
_LIMBS = {
    "shoulder": (0, 0.19, 1.43),
    "elbow": (0, 0.22, 1.11),
    "wrist": (0, 0.23, 0.86),
    "hand": (0, 0.23, 0.68),
    "hip": (0, 0.09, 0.93),
    "knee": (0, 0.09, 0.5),
    "ankle": (0, 0.09, 0.07),
    "toe": (-0.18, 0.09, 0.02),
}


def standing(x, y=0.0):
    points = {name: [x, y, z - 0.8] for name, z in _TRUNK.items()}
    for side, sign in ("left", -1), ("right", 1):
        points |= {f"{side}_{name}": [x + dx, y + sign * dy, z - 0.8] for name, (dx, dy, z) in _LIMBS.items()}
    return points
