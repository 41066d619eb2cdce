"""Print each change of state as it happens: python examples/watch.py rtde://HOST calibrated.toml."""

import sys

import feeler

source, robot_file = sys.argv[1:]


def on_change(update: feeler.Update) -> None:
    """Say what the arm feels now. A slow callback holds up no reading."""
    detail = update.event.link if update.event else update.fault.message if update.fault else ""
    print(f"{update.t:.3f} s: {update.state} {detail}")


result = feeler.Watch(source, feeler.load_robot(robot_file), seconds=60, on_change=on_change).run()
print(f"{len(result.touches)} touches, and blind for {result.fault_time:.2f} s")
