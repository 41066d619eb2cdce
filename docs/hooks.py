"""Hooks for MkDocs. They bring the README and the examples into the site, and list the public names."""

import ast
import re
from itertools import groupby
from pathlib import Path

from latex2mathml.converter import convert
from mkdocs.structure.files import File

ROOT = Path(__file__).parents[1]
OUTSIDE = {"index.md": "README.md", "changelog.md": "CHANGELOG.md"}
EXAMPLES = {".toml": "toml", ".py": "python", ".urdf": "xml", ".service": "ini"}


def on_files(files, config):
    """Add the pages that lie outside the folder of the manual."""
    pages = {page: (ROOT / source).read_text(encoding="utf-8") for page, source in OUTSIDE.items()}
    examples = [path for path in sorted(ROOT.glob("examples/**/*")) if path.suffix in EXAMPLES]
    for path in examples:
        name, text = path.relative_to(ROOT).as_posix(), path.read_text(encoding="utf-8")
        pages[f"{name}.md"] = f"# {name}\n\n```{EXAMPLES[path.suffix]}\n{text}```\n"
    for folder in {path.parent for path in examples}:
        name = folder.relative_to(ROOT).as_posix()
        links = (f"- [{one.name}]({folder.name}/{one.name}.md)" for one in examples if one.parent == folder)
        if "/" in name:
            pages[f"{name}.md"] = "\n".join([f"# {name}", "", *links])
    for page, content in pages.items():
        files.append(File.generated(config, page, content=content))
    return files


def on_page_markdown(markdown, page, **_):
    """Turn links within the repository into links within the site, set the equations, and fill in the API."""
    if page.file.src_uri in OUTSIDE:
        markdown = markdown.replace("](docs/", "](").replace("](CHANGELOG.md", "](changelog.md")
    markdown = markdown.replace("](../CHANGELOG.md", "](changelog.md")
    markdown = re.sub(r"\]\((?:\.\./)?(examples/[^)]+)\)", r"](\1.md)", markdown)
    markdown = re.sub(r"(?s)\$\$(.+?)\$\$", lambda match: _equation(match[1]), markdown)
    return re.sub(r"<!-- public names of (\S+) -->", lambda match: _reference(match[1]), markdown)


def _equation(latex):
    """Return MathML, which a browser shows with no script."""
    return f'<div class="equation">{convert(latex, display="block")}</div>'


def _public_names(package):
    """Return the module that defines each public name of a package."""
    stub = ROOT.joinpath("src", *package.split("."), "__init__.pyi")
    imports = (
        node for node in ast.parse(stub.read_text(encoding="utf-8")).body if isinstance(node, ast.ImportFrom)
    )
    return {name.name: f"{package}.{node.module}" for node in imports if node.module for name in node.names}


def _reference(package):
    """Return a directive for each public name. A name that `feeler` itself offers is described there."""
    names, lines = _public_names(package), []
    if package != "feeler" and (shared := [n for n in _public_names("feeler").items() if n in names.items()]):
        links = ", ".join(f"[`{name}`][{module}.{name}]" for name, module in shared)
        lines.append(f"These names are here too, and are described under `feeler`: {links}.\n")
        names = {name: module for name, module in names.items() if (name, module) not in shared}
    by_module = sorted(names.items(), key=lambda item: item[1])
    for part, members in groupby(by_module, key=lambda item: item[1].split(".")[1]):
        lines.append(f"## {part.capitalize() if package == 'feeler' else 'Classes and functions'}\n")
        for name, module in members:
            lines.append(
                f"::: {module}.{name}\n    options: {{heading: {package}.{name}, toc_label: {name}}}\n"
            )
    return "\n".join(lines)
