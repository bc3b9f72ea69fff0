import re

import pytest
from helpers import CHECKOUT, python

PAGES = sorted([*CHECKOUT.glob("README*.md"), *CHECKOUT.glob("docs/*.md")])


def test_the_flags_page_is_current():
    assert python(CHECKOUT / "scripts/flags_page.py").stdout == (CHECKOUT / "docs/flags.md").read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
