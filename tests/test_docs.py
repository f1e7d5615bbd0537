"""The examples in the README, the docs and the notebook run as written."""

import re
import shlex

import nbformat
import pytest
import typer
from conftest import ROOT
from nbclient import NotebookClient

from whyrl import cli
from whyrl.methods.table import METHODS

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_python_examples_run_and_their_assertions_hold(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = "\n".join(blocks(page, "python"))
    exec(compile(code, page.name, "exec"), {"__name__": "example"})
    for name in re.findall(r'save\((?:.*, )?"([^"]+)"', code):
        assert (tmp_path / name).stat().st_size


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_parse_and_links_lead_somewhere(page):
    commands = typer.main.get_command(cli.app).commands
    for line in re.findall(r"^whyrl .*", "\n".join(blocks(page, "sh")), re.M):
        _, name, *words = shlex.split(line, comments=True)
        assert commands[name].make_context(name, words).args == []
    for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
        assert (page.parent / link).exists(), link


def test_every_method_is_in_the_guide():
    guide = (ROOT / "docs/methods.md").read_text(encoding="utf-8")
    assert [name for name in METHODS if f"| `{name}` |" not in guide] == []


def test_the_notebook_shows_viewers(tmp_path):
    notebook = nbformat.read(ROOT / "examples/tour.ipynb", as_version=4)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    shown = [
        output.get("data", {}).get("text/html", "") for cell in notebook.cells for output in cell.get("outputs", [])
    ]
    assert sum(html.startswith("<iframe") for html in shown) == 2
