"""The manual builds as a site that needs no network, and a broken link stops the build."""

import re
import subprocess
import sys

import pytest
import yaml

import feeler
from tests.manual import ROOT


def build(configuration, site):
    command = [sys.executable, "-m", "mkdocs", "build", "--config-file", configuration, "--site-dir", site]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    done = build(ROOT / "mkdocs.yml", folder := tmp_path_factory.mktemp("site"))
    assert done.returncode == 0, done.stderr
    return folder


def test_every_public_name_is_in_the_reference(site):
    text = "".join(page.read_text(encoding="utf-8") for page in site.glob("api/*.html"))
    packages = feeler, feeler.live, feeler.safety, feeler.fitness, feeler.simulation
    names = {name for package in packages for name in package.__all__ if name[0] != "_"}
    described = set(re.findall(r'<h3 id="feeler[\w.]*\.(\w+)"', text))
    assert names - described == {"live", "safety", "fitness", "simulation"}
    assert "Turns one person's keypoints into poses" in text


def test_the_equations_are_set(site):
    text = (site / "method.html").read_text(encoding="utf-8")
    assert "<mfrac>" in text
    assert re.findall(r"\$\$|<mi>\\\w+", text) == []


def test_the_site_loads_only_its_own_files(site):
    loaded = {
        (page.parent, address)
        for page in site.rglob("*.html")
        if page.name != "404.html"
        for address in re.findall(
            r'<(?:script|link|img)\b[^>]*\b(?:src|href)="([^"]+)"', page.read_text(encoding="utf-8")
        )
    }
    assert (site, "images/live.png") in loaded
    assert [address for folder, address in loaded if not (folder / address).is_file()] == []


@pytest.mark.parametrize(
    ("link", "complaint"),
    [("other.md#there", None), ("gone.md", "gone.md"), ("other.md#gone", "does not contain an anchor")],
)
def test_a_broken_link_or_anchor_fails_the_build(tmp_path, link, complaint):
    (docs := tmp_path / "docs").mkdir()
    (docs / "index.md").write_text(f"# Start\n\n[A link]({link})\n")
    (docs / "other.md").write_text("# There\n")
    ours = yaml.safe_load((ROOT / "mkdocs.yml").read_text(encoding="utf-8"))
    rules = {key: ours[key] for key in ("site_name", "strict", "validation")}
    (tmp_path / "mkdocs.yml").write_text(yaml.safe_dump(rules))
    done = build(tmp_path / "mkdocs.yml", tmp_path / "site")
    assert (done.returncode != 0) == bool(complaint), done.stderr
    assert not complaint or complaint in done.stderr
