"""MkDocs hooks that make the pages which docs/ does not hold.

The README becomes the front page, each public package gets a page of API reference, and each file of the repository
that a page links to gets a page that shows it. So one link works both in the repository and on the site.
"""

import os
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel

ROOT = Path(__file__).resolve().parent.parent
DOCS = ROOT / "docs"
CORE_PACKAGES = ("", ".ir", ".ir.semantics", ".ir.folding", ".analyses", ".transforms", ".formats", ".instruments")
_CODE_OR_LINK = re.compile(r"```.*?```|`[^`\n]*`|\]\((?!http|#)([^)#]+)", re.DOTALL)


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Add the pages, and point the links at them."""
    plugins = sorted(path.name for path in ROOT.glob("plugins/*/passmgr_*"))
    packages = [*[f"passmgr{name}" for name in (*CORE_PACKAGES, ".testing")], *plugins]
    config.nav = [*(config.nav or ()), {"API reference": [{name: f"api/{name}.md"} for name in packages]}]
    for package in packages:
        files.append(File.generated(config, f"api/{package}.md", content=f"# {package}\n\n::: {package}\n"))

    sources = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
    for source in sources:
        page = _page_of(source)
        if written := files.get_file_from_path(page):
            files.remove(written)
        is_listed = source.parent == DOCS or page == "index.md"
        inclusion = InclusionLevel.INCLUDED if is_listed else InclusionLevel.NOT_IN_NAV
        files.append(File.generated(config, page, content=_content(source, sources), inclusion=inclusion))
    return files


def _page_of(path: Path) -> str:
    if path.is_relative_to(DOCS):
        return path.relative_to(DOCS).as_posix()
    return "index.md" if path == ROOT / "README.md" else f"source/{path.relative_to(ROOT).as_posix().lstrip('.')}.md"


def _content(source: Path, sources: list[Path]) -> str:
    """The Markdown for a file or a folder. What it links to joins `sources`."""
    title = f"# {source.relative_to(ROOT).as_posix()}\n\n"
    if source.is_dir():
        shown = sorted(path.name for path in source.iterdir() if path.name[0] not in "._")
        text, folder = title + "".join(f"- [{name}]({name})\n" for name in shown), source
    elif source.suffix == ".md":
        text, folder = source.read_text(encoding="utf-8"), source.parent
    else:
        return f"{title}````{source.suffix[1:]}\n{source.read_text(encoding='utf-8')}\n````\n"

    def relink(found: re.Match[str]) -> str:
        if found[1] is None:
            return found[0]
        target = (folder / found[1]).resolve()
        if target not in sources and target.exists() and not target.is_relative_to(DOCS):
            sources.append(target)
        return "](" + Path(os.path.relpath(_page_of(target), Path(_page_of(source)).parent)).as_posix()

    return _CODE_OR_LINK.sub(relink, text)
