import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from decoct.comparison import cells, parse_comparison
from decoct.planner import make_plan
from decoct.spec import parse

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md")]


def test_the_settings_page_is_current():
    page = subprocess.check_output([sys.executable, ROOT / "docs/settings.py"], text=True)
    assert page == (ROOT / "docs/settings.md").read_text(), "run make format"


def test_every_spec_in_the_docs_and_examples_can_be_planned():
    blocks = [
        block for page in PAGES for block in re.findall(r"```json\n(.*?)```", page.read_text(), re.DOTALL)
    ]
    specs = [
        *map(json.loads, blocks),
        *(json.loads(file.read_text()) for file in ROOT.glob("examples/*.json")),
    ]
    specs = [
        each
        for spec in specs
        for each in (
            [cell.spec.as_given() for cell in cells(parse_comparison(spec))] if "axes" in spec else [spec]
        )
    ]
    assert len([make_plan(parse(spec)) for spec in specs]) >= 2


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_sdk_example_runs(embedded, tmp_path):
    command = [sys.executable, ROOT / "examples/train_on_a_set.py", tmp_path]
    output = subprocess.check_output(command, env=os.environ | {"DECOCT_HOME": str(embedded.home)}, text=True)
    assert output.startswith("Trained on 100 images to a loss of 0.0")
