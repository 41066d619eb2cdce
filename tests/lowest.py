"""Run the demo, the README and the walk-through with an installed feeler. `make lowest` calls this."""

import os
import re
import shutil
import subprocess
import sys
import time
import tomllib
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import feeler
from feeler.live.listening import free_port
from tests.manual import README, ROOT, WALKTHROUGH, blocks_in, commands_in

EXTRAS = {"c3d": "ezc3d", "dask": "distributed", "fields": "shapely", "hdf5": "h5py", "xacro": "xacro"}


def numbers(release):
    return re.sub(r"(\.0)+$", "", release)


def check_versions():
    """An installer passes over a release that it cannot use, and the bound would then stay untested."""
    assert ROOT / "src" not in Path(feeler.__file__).parents, "this is the checkout, and not the wheel"
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = [line for extra in EXTRAS for line in project["optional-dependencies"][extra]]
    for line in project["dependencies"] + extras:
        name, bound = re.match(r"([\w.-]+)[^>]*>=([\d.]+)", line).groups()
        assert numbers(version(name)) == numbers(bound), (
            f"{line}: the lowest that installs is {version(name)}"
        )
    for module in EXTRAS.values():
        import_module(module)


def run(*words):
    began = time.monotonic()
    done = subprocess.run(
        [Path(sys.executable).with_name(words[0]), *words[1:]], capture_output=True, text=True
    )
    assert done.returncode == 0, f"{' '.join(words)}\n{done.stdout}{done.stderr}"
    print(f"{time.monotonic() - began:5.1f} s  {' '.join(words)}", flush=True)  # noqa: T201
    return done.stdout


def run_page(page):
    """Return what each command prints. Those that would go on until Ctrl-C get an end."""
    said = {}
    for words in commands_in(page):
        is_endless = words[0] == "run" or "--live" in words
        said[" ".join(words)] = run("feeler", *words, *["--seconds", "2"] * is_endless)
    return said


def check_readme():
    shutil.copytree(ROOT / "examples", "examples")
    said = run("feeler", "demo")
    assert "Found 6 of 6 touches" in said and "False alarms: 0" in said, said
    Path("arm.toml").write_text(blocks_in(README, "toml")[0], encoding="utf-8")
    shutil.copy("feeler-demo/simulated_free.csv", "free.csv")
    shutil.copy("feeler-demo/simulated_touched.csv", "run.csv")
    run_page(README)
    assert Path("report.html").exists() and Path("cell.html").exists()


def check_walkthrough():
    shutil.copytree(ROOT / "examples" / "walkthrough", ".", dirs_exist_ok=True)
    station = Path("station.toml")
    station.write_text(
        station.read_text(encoding="utf-8").replace(":8080", f":{free_port()}"), encoding="utf-8"
    )
    run("python", "make_logs.py")
    said = "".join(run_page(WALKTHROUGH).values())
    assert "contacts: 2" in said and "collisions: 2" in said, said


if __name__ == "__main__":
    check_versions()
    for check in (check_readme, check_walkthrough):
        (folder := Path(sys.argv[1], check.__name__)).mkdir(parents=True)
        os.chdir(folder)
        check()
