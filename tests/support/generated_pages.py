"""The pages that are made from the spec. `make pages` writes them."""

from collections.abc import Iterator
from pathlib import Path

from opgold._show import details, gradient_lines, indented, other_names, signature
from opgold.spec.registry import dialects, families, names_in

ROOT = Path(__file__).parents[2]

INDEX = """\
# Op reference

Ops and parameters carry ClikaRT's names, and an op means what PyTorch means by it. ClikaRT publishes signatures but no
definitions, and **no result was compared with ClikaRT itself**: each choice of meaning is listed under its op.
[Dialects](../dialects.md) present the same ops in another system's terms. `opgold show NAME` prints one entry, and
`make pages` writes these pages from the spec.

| Family | Ops |
|---|---|
"""


def _ops(family):
    return [op for name, op in names_in(family).items() if name == op.name]


def _prose(text):
    return "".join(f"\\{c}" if c in "*<[|" else c for c in text)


def _entry(op) -> Iterator[str]:
    yield from (f"## {op.name}", "", " ".join([_prose(op.summary), *(f"{name}." for name in other_names(op))]), "")
    sections = details(op) | {"Gradient": gradient_lines(op.name)}
    yield from ("```text", signature(op), f"  {op.formula}", *indented(sections), "```", "")
    if op.assumes:
        yield from ("Assumes:", "", *(f"- {_prose(line)}" for line in op.assumes), "")


def pages():
    found, index = {}, INDEX
    for family in families() + dialects():
        ops = _ops(family)
        found[f"docs/ops/{family}.md"] = "\n".join([f"# {family}", "", *(line for op in ops for line in _entry(op))])
        index += f"| [{family}]({family}.md) | {' '.join(op.name.rpartition('.')[2] for op in ops)} |\n"
    return found | {"docs/ops/README.md": index}


if __name__ == "__main__":
    for name, text in pages().items():
        (ROOT / name).parent.mkdir(exist_ok=True)
        (ROOT / name).write_text(text, encoding="utf-8")
