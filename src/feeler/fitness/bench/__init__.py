"""The sensing, pendulum and clamping tests on a simulated arm. `run.run_bench` is the way in."""
