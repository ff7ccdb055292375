import re
import shlex

import pytest

from segment_comparison.cli.main import main
from segment_comparison.protocol.protocol import OPTIONS
from support import options_table
from support.doc_examples import PAGES, ROOT, blocks, python_blocks, write_samples


def commands(page):
    lines = [line for block in blocks(page, "sh") for line in block.splitlines()]
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("segment-comparison ")]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if python_blocks(page) or commands(page)], ids=lambda p: p.name
)
def test_the_examples_run(page, tmp_path, monkeypatch):
    pytest.importorskip("slicer")
    monkeypatch.chdir(tmp_path)
    write_samples(tmp_path)
    for number, words in enumerate(commands(page)):
        assert main([word.replace("results/", f"results{number}/") for word in words]) == 0, words
    names = {}
    for block in python_blocks(page):
        exec(compile(block, page.name, "exec"), names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_every_option_is_documented():
    text = options_table.PAGE.read_text("utf-8")
    assert [name for name in OPTIONS if f"| `{name}=" not in text] == []
    assert text == options_table.regenerated(), "Run python Testing/support/options_table.py"
