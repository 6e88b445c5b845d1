"""Run the pages that have `python heavy` blocks, which the ordinary suite passes over."""

import re
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"
PAGES = [page for page in sorted(DOCS.rglob("*.md")) if "```python heavy\n" in page.read_text()]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_print_what_is_shown(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "manual"}
    for block in blocks(page, "python(?: heavy)?"):
        exec(compile(block, page.name, "exec"), names)
    printed = capsys.readouterr().out
    assert all(shown in printed for shown in blocks(page, "text"))
