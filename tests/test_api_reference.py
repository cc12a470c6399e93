"""Every public name has an example that runs, and the reference page is made from today's docstrings."""

import doctest
import inspect
import runpy
from pathlib import Path

import pytest

import dti_uncertainty as dti


@pytest.mark.parametrize("name", dti.__all__)
def test_the_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = doctest.DocTestParser().get_doctest(
        inspect.getdoc(getattr(dti, name)), {"dti": dti}, name, None, None
    )
    outcome = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(examples)
    assert examples.examples and not outcome.failed


def test_the_page_is_up_to_date():
    script = runpy.run_path(str(Path(__file__).parents[1] / "docs/api_reference.py"))
    assert script["PAGE"].read_text("utf-8") == script["page"](), "Run docs/api_reference.py."
