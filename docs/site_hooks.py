"""What the site adds to the Markdown: the README as its front page, the changelog, the API, and typeset formulas."""

import html
import re
from pathlib import Path
from typing import Any

from latex2mathml.converter import convert
from mkdocs.structure.files import File, Files

import pipeline

DOCS = Path(__file__).parent
_FORMULA = re.compile(r'<(?P<tag>span|div) class="arithmatex">\\[(\[](?P<latex>.*?)\\[)\]]</(?P=tag)>', re.DOTALL)
_INLINE_CODE = re.compile(r"(?<!</span>)(?<!<pre>)<code>(?P<text>[^<\n]+)</code>")


def _front_page() -> str:
    readme = (DOCS.parent / "README.md").read_text(encoding="utf-8")
    # The site has no folder data/, so links into it become plain text.
    readme = re.sub(r"\[([^\]]*)\]\(data/[^)]*\)", r"\1", readme)
    return readme.replace("](docs/", "](")


def _api_reference() -> str:
    """Grouped as the table of public names is."""
    table = (DOCS / "python.md").read_text(encoding="utf-8").partition("## The public names")[2]
    parts = ["# API reference", "Each name is `bo.NAME`, after `import pipeline as bo`."]
    for group, names in re.findall(r"(?m)^\| \[?([^|\]]+).*? \| (.*`.*) \|$", table):
        parts.append(f"## {group.capitalize()}")
        for name in re.findall(r"`(\w+)`", names):
            if name == "run":
                parts.append("::: pipeline.run\n    options: {members: false}")
            else:
                parts.append(f"::: {getattr(pipeline, name).__module__}.{name}")
    return "\n\n".join(parts)


def on_files(files: Files, config: Any) -> Files:
    files.append(File.generated(config, "index.md", content=_front_page()))
    files.append(File.generated(config, "CHANGELOG.md", abs_src_path=str(DOCS.parent / "CHANGELOG.md")))
    files.append(File.generated(config, "api.md", content=_api_reference()))
    return files


def _as_mathml(formula: re.Match[str]) -> str:
    display = "block" if formula["tag"] == "div" else "inline"
    return convert(html.unescape(formula["latex"]), display=display)


def _with_whole_words(code: re.Match[str]) -> str:
    """A browser would break a line at the hyphen of bayes-ood."""
    words = re.sub(r"\S*[-/]\S*", r'<span class="word">\g<0></span>', code["text"])
    return f"<code>{words}</code>"


def on_page_content(page_html: str, **others: Any) -> str:
    """Formulas become MathML, which browsers draw themselves, so that the site loads no script from elsewhere."""
    return _INLINE_CODE.sub(_with_whole_words, _FORMULA.sub(_as_mathml, page_html))
