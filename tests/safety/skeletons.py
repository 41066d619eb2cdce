"""BVH files and tables of one known motion, in the ways that exporters write them."""

import numpy as np
from scipy.spatial.transform import Rotation

# Pelvis, trunk and head; collar, upper arm, forearm, hand; thigh, shin, foot. {} is the side.
CONVENTIONS = {
    "cmu": (
        "Hips LowerBack Spine Spine1 Neck Neck1 Head",
        "{}Shoulder {}Arm {}ForeArm {}Hand",
        "{}UpLeg {}Leg {}Foot",
    ),
    "xsens": (
        "Hips Chest Chest2 Chest3 Chest4 Neck Head",
        "{}Collar {}Shoulder {}Elbow {}Wrist",
        "{}Hip {}Knee {}Ankle",
    ),
    "daz": ("hip abdomen chest neck head", "{}Collar {}Shldr {}ForeArm {}Hand", "{}Thigh {}Shin {}Foot"),
    "bandai": (
        "Hips Spine Chest Neck Head",
        "Shoulder_{} UpperArm_{} LowerArm_{} Hand_{}",
        "UpperLeg_{} LowerLeg_{} Foot_{}",
    ),
    "tum": ("hip torso neck head", "{}_collar {}_upper_arm {}_forearm {}_hand", ""),
}
SIDES = {"daz": "lr", "bandai": "LR", "tum": ("left", "right")}
FRAME_TIME = 0.02


def joints(convention):
    """Return name, parent, offset [m] and role for a person of 1.75 m in a T-pose: x left, y up, z front."""
    trunk, arm, leg = (own.split() for own in CONVENTIONS[convention])
    heights = np.linspace(0, 0.5, len(trunk) - 2)[1:]
    found = [(trunk[0], -1, (0, 0, 0), "root")]
    found += [(name, n, (0, heights[0], 0), "") for n, name in enumerate(trunk[1:-2])]
    chest = len(found) - 1
    found += [(trunk[-2], chest, (0, 0.06, 0), ""), (trunk[-1], chest + 1, (0, 0.08, 0), "")]
    found.append(("", chest + 2, (0, 0.18, 0), ""))
    reach = [(x, 0, 0) for x in (0.03, 0.16, 0.32, 0.26, 0.17)]
    stand = [(0.09, 0, 0), (0, -0.429, 0), (0, -0.43, 0), (0, -0.05, 0.15)]
    for names, start, offsets, roles in ((arm, chest, reach, "-se-"), (leg, 0, stand, "hk-")):
        for side, sign in zip(SIDES.get(convention, ("Left", "Right")), (1, -1), strict=True):
            parent = start
            for name, (x, y, z), role in zip([*names, ""] * bool(names), offsets, roles + "-", strict=False):
                found.append((name.format(side), parent, (sign * x, y, z), f"{role}{sign}"))
                parent = len(found) - 1
    return found


def motion(frames):
    """Return the root's positions, and the rotation vectors of the joints that move, by role."""
    t = FRAME_TIME * np.arange(frames)[:, None]
    turns = {
        "root": (0.4 + 0.3 * t) * (0, 1, 0),
        "h1": -0.3 * np.sin(2 * t) * (1, 0, 0),
        "k1": 0.3 * t * (1, 0, 0),
    }
    turns |= {"s1": (0, 0, -1.2) + t * (0.1, -0.5, 0.2), "s-1": (0, 0, 1.2) + t * (0, 0.2, 0)}
    turns |= {"e1": -0.8 * t * (0, 1, 0), "e-1": (0.3 + 0 * t) * (0, 1, 0)}
    return (0.5, 0.93, -2) + t * (0.1, 0, 0.4), turns


def bvh(
    convention="cmu", unit=0.01, axes=(0, 0, 0), orders=("ZXY",), prefix="", six=False, lead_in=0, frames=60
):
    """Return the text of a BVH file. `axes` turns the world; `six` gives all joints position channels."""
    world, (path, turns), found = Rotation.from_rotvec(axes), motion(frames), joints(convention)
    if six:
        found = [("Reference", -1, (0, 0, 0), "")] + [(n, parent + 1, *rest) for n, parent, *rest in found]
    lines, columns, within = ["HIERARCHY"], [], []
    for place, (name, parent, offset, role) in enumerate(found):
        while within and within[-1] != parent:
            lines.append("\t" * (len(within) - 1) + "}"), within.pop()
        indent, order, offset = "\t" * len(within), orders[place % len(orders)], world.apply(offset) / unit
        lines += [
            indent + (f"{'JOINT' if within else 'ROOT'} {prefix}{name}" if name else "End Site"),
            indent + "{",
        ]
        lines.append(f"{indent}\tOFFSET " + " ".join(f"{x:.6f}" for x in offset))
        within.append(place)
        if name:
            channels = [f"{axis}position" for axis in "XYZ"] * (six or role == "root")
            if channels:
                columns.append(world.apply(path) / unit if role == "root" else np.tile(offset, (frames, 1)))
            channels += [f"{axis}rotation" for axis in order]
            lines.append(f"{indent}\tCHANNELS {len(channels)} {' '.join(channels)}")
            turn = Rotation.from_rotvec(world.apply(turns.get(role, np.zeros((frames, 3)))))
            columns.append(turn.as_euler(order, degrees=True))
    lines += ["\t" * depth + "}" for depth in reversed(range(len(within)))]
    values = np.hstack(columns)
    values = np.vstack([np.zeros((lead_in, values.shape[1])), values])
    lines += ["MOTION", f"Frames: {len(values)}", f"Frame Time: {FRAME_TIME}"]
    return "\n".join(lines + [" ".join(f"{x:.6f}" for x in row) for row in values]) + "\n"


JOINT_SEGMENTS = {
    "shoulder": "upper_arm",
    "elbow": "forearm",
    "wrist": "hand",
    "hip": "thigh",
    "knee": "shin",
    "ankle": "foot",
}


def keypoints(pose, segments):
    """Return the joints of poses by their keypoint names."""
    names = {"head": "head"} | {
        f"{s}_{k}": f"{s}_{v}" for s in ("left", "right") for k, v in JOINT_SEGMENTS.items()
    }
    return {
        key: pose.segments["position"][..., segments.index(name), :].copy() for key, name in names.items()
    }


def table(t, points, heading="{}_{}"):
    parts = {3: "xyz", 7: ("x", "y", "z", "qw", "qx", "qy", "qz")}
    names = [
        "t",
        *(heading.format(name, part) for name, own in points.items() for part in parts[own.shape[1]]),
    ]
    rows = np.column_stack([t, *points.values()])
    return (
        "\n".join([",".join(names), *(",".join("" if x != x else f"{x:.5f}" for x in row) for row in rows)])
        + "\n"
    )
