"""Writes api.md from the docstrings of the public names."""

import inspect
import re
import textwrap
from dataclasses import fields
from pathlib import Path

import dti_uncertainty as dti
from dti_uncertainty.core.settings import Settings

PAGE = Path(__file__).with_name("api.md")
INTRODUCTION = """# API reference

This page is made from the docstrings by `docs/api_reference.py`. In the examples, `dti` comes from
`import dti_uncertainty as dti`. [Commands](commands.md) shows how the functions fit together.
"""


def call_of(name, function):
    """The signature without its annotations."""
    signature = inspect.signature(function)
    bare = [parameter.replace(annotation=parameter.empty) for parameter in signature.parameters.values()]
    return f"`{name}{signature.replace(parameters=bare, return_annotation=signature.empty)}`"


def section(title, text):
    if title == "Examples":
        return f"```pycon\n{text}\n```"
    if title not in ("Parameters", "Attributes", "Returns", "Raises"):
        return text
    entries = re.findall(r"^(\S.*)((?:\n .*)*)", text, re.MULTILINE)
    lines = [f"- `{term}` {' '.join(meaning.split())}".rstrip() for term, meaning in entries]
    return "\n".join([f"{title}:", "", *(textwrap.fill(line, 120, subsequent_indent="  ") for line in lines)])


def own_fields(settings):
    """A table of the settings that no earlier class has listed, or whose default differs."""
    base = settings.__mro__[1]
    inherited = {item.name: item.default for item in fields(base)} if base.__name__ in dti.__all__ else {}
    rows = [
        f"| `{item.name}` | `{item.default!r}` | {item.metadata['help'].replace('|', '&#124;')} |"
        for item in fields(settings)
        if (item.name, item.default) not in inherited.items()
    ]
    more = [f"It also has the fields of `{base.__name__}`.", ""] if inherited else []
    return "\n".join([*more, "| field | default | meaning |", "|---|---|---|", *rows])


def entry(name):
    value = getattr(dti, name)
    summary, *sections = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.getdoc(value), flags=re.MULTILINE)
    parts = [f"### {name}", call_of(name, value) if inspect.isfunction(value) else "", summary.strip()]
    if inspect.isclass(value) and issubclass(value, Settings):
        parts.append(own_fields(value))
    parts += [section(title, text.strip()) for title, text in zip(sections[::2], sections[1::2], strict=True)]
    return "\n\n".join(filter(None, parts))


def page():
    groups = {"Functions": [], "Settings": [], "Other classes": []}
    for name in sorted(dti.__all__):
        is_function = inspect.isfunction(getattr(dti, name))
        groups[
            "Functions" if is_function else "Settings" if name.endswith("Settings") else "Other classes"
        ].append(name)
    parts = [f"## {title}\n\n" + "\n\n".join(map(entry, names)) for title, names in groups.items()]
    return "\n".join([INTRODUCTION, "\n\n".join(parts), ""])


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
