"""Read a YAML or JSON file as its writer meant it, within limits, and write YAML that reads back the same."""

import re
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import yaml

from opgold.spec.errors import UsageError

MAX_BYTES = 1 << 20
MAX_DEPTH = 32
MAX_NODES = 200_000

T = TypeVar("T")


class _Loader(yaml.CSafeLoader):
    """YAML 1.2's scalars, where `1e-5` is a number and `off` is a word. A repeated key is an error."""

    yaml_implicit_resolvers: Any = {}  # noqa: RUF012

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        is_text = type(node) is yaml.ScalarNode and node.tag == self.DEFAULT_SCALAR_TAG  # As most nodes are.
        return node.value if is_text else super().construct_object(node, deep)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"key {key.value!r} is repeated", problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


class _Dumper(yaml.CSafeDumper):
    """It quotes any text that YAML 1.1 or `_Loader` would take for something else."""

    def represent_list(self, data: Any) -> yaml.SequenceNode:
        return self.represent_sequence("tag:yaml.org,2002:seq", data, all(isinstance(item, str) for item in data))


for _tag, _pattern, _first_characters in (
    ("null", r"~|null|", ["", *"~nN"]),
    ("bool", r"true|false", "tTfF"),
    ("int", r"[-+]?[0-9]+", "-+0123456789"),
    ("float", r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)(e[-+]?[0-9]+)?|[-+]?\.inf|\.nan", "-+.0123456789"),
    ("merge", r"<<", "<"),
):
    _whole = re.compile(f"(?:{_pattern})$", re.IGNORECASE)
    for _side in (_Loader, _Dumper):
        _side.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", _whole, list(_first_characters))
_Loader.add_constructor("tag:yaml.org,2002:int", lambda _, node: int(node.value))  # 010 is ten, not eight
_Dumper.add_representer(list, _Dumper.represent_list)


def _check_limits(data: bytes, most_nodes: int) -> None:
    """Measure the document with its aliases expanded, from parser events, before anything is built."""
    nodes = 0
    open_nodes: list[tuple[str | None, int]] = []
    anchored: dict[str | None, int] = {}
    for event in yaml.parse(data, _Loader):
        if isinstance(event, yaml.AliasEvent):
            if any(event.anchor == anchor for anchor, _ in open_nodes):
                raise ValueError(f"the alias *{event.anchor} contains itself")
            nodes += anchored.get(event.anchor, 1)
        elif isinstance(event, yaml.ScalarEvent):
            nodes += 1
        elif isinstance(event, yaml.CollectionStartEvent):
            open_nodes.append((event.anchor, nodes))
            nodes += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = open_nodes.pop()
            anchored[anchor] = nodes - start
        if len(open_nodes) > MAX_DEPTH:
            raise ValueError(f"it nests deeper than {MAX_DEPTH} levels")
        if nodes > most_nodes:
            raise ValueError(f"it holds more than {most_nodes:,} values, aliases included")


def read_limited(path: Path, most_bytes: int) -> bytes:
    """A file's size is checked before it is read. A pipe has none, so the read is limited too."""
    with path.open("rb") as file:
        if path.stat().st_size > most_bytes or len(data := file.read(most_bytes + 1)) > most_bytes:
            raise ValueError(f"it is larger than {most_bytes:,} bytes")
    return data


def check_format(document: Any, newest: int) -> None:
    """Do this before validation, which would only complain of a newer format's fields."""
    stated = document.get("format") if isinstance(document, dict) else None
    if stated is not None and str(stated) not in map(str, range(1, newest + 1)):
        raise ValueError(f"it has format {stated!r:.40}, and this version of opgold reads up to {newest}")


def yaml_text(document: Any, one_line: bool = False) -> str:
    """In the order given, with a list of words on one line, and no line wrapped."""
    return yaml.dump(
        document, Dumper=_Dumper, default_flow_style=one_line, sort_keys=False, allow_unicode=True, width=1 << 30
    )


def read_yaml(
    path: Path,
    schema: type[T],
    newest_format: int | None = None,
    most_bytes: int = MAX_BYTES,
    most_nodes: int | None = MAX_NODES,
) -> T:
    """Read a file and validate it against a type. Any fault is a UsageError that names the file.

    Only opgold's own files go without `most_nodes`, which takes a pass of its own.
    """
    try:
        data = read_limited(path, most_bytes)
        if most_nodes is not None:
            _check_limits(data, most_nodes)
        document = yaml.load(data, _Loader)
        if newest_format:
            check_format(document, newest_format)
        return msgspec.convert(document, schema, strict=False)  # A number in quotes is still a number.
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UsageError(f"cannot read {path}{line}: {error.problem}") from None
    except (yaml.YAMLError, msgspec.ValidationError, ValueError) as error:
        raise UsageError(f"cannot read {path}: {error}") from None
