"""Every file, definition and test that docs/theory/paper.md names exists."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGE = (ROOT / "docs" / "theory" / "paper.md").read_text()
MENTIONS = sorted(set(re.findall(r"`([\w/]+\.py)(?:::(\w+))?`", PAGE)))


@pytest.mark.parametrize(("file", "name"), MENTIONS)
def test_what_the_page_names_exists(file, name):
    folder = "tests" if Path(file).name.startswith("test_") else "src/spurious"
    tree = ast.parse((ROOT / folder / file).read_text())
    kinds = ast.FunctionDef | ast.ClassDef
    assert not name or name in {node.name for node in ast.walk(tree) if isinstance(node, kinds)}


def test_no_mention_escapes_the_check():
    assert {file for file, _ in MENTIONS} == set(re.findall(r"[\w/]+\.py", PAGE))
    assert set(re.findall(r"\btest_\w+\b(?!\.py)", PAGE)) <= {name for _, name in MENTIONS}
    assert any(name.startswith("test_") for _, name in MENTIONS)
