"""Copy definitions out of opgold's source, with all that they use, into one file that does not import opgold."""

import ast
import builtins
import inspect
import symtable
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from graphlib import TopologicalSorter
from importlib import import_module
from typing import Any

_UPDATE = "globals().update"


class _Untyped(ast.NodeTransformer):
    """Annotations would bring in every type that they name."""

    def visit_arg(self, node: ast.arg) -> ast.arg:
        return ast.arg(node.arg)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.returns = None
        return self.generic_visit(node)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        node.annotation = ast.Name("object")  # The fields of a class need one.
        return self.generic_visit(node)


def _bound_by(statement: ast.stmt) -> list[str]:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return [statement.name]
    targets: list[Any] = getattr(statement, "targets", [getattr(statement, "target", ast.Pass())])
    return [node.id for target in targets for node in ast.walk(target) if isinstance(node, ast.Name)]


def _globals_in(scope: symtable.SymbolTable) -> Iterator[str]:
    yield from (symbol.get_name() for symbol in scope.get_symbols() if symbol.is_global() and symbol.is_referenced())
    for inner in scope.get_children():
        yield from _globals_in(inner)


def _spelled_out(statement: ast.stmt, namespace: dict[str, Any]) -> list[ast.stmt]:
    """`globals().update(table)` becomes an assignment for each name in the table."""
    if not (text := ast.unparse(statement)).startswith(_UPDATE):
        return [statement]
    table = text.removeprefix(_UPDATE)
    assignments = ast.parse("\n".join(f"{name} = {table}[{name!r}]" for name in eval(table, namespace))).body
    return [ast.copy_location(each, statement) for each in assignments]


class _Module:
    def __init__(self, source: str, namespace: dict[str, Any]) -> None:
        self.imports: dict[str, tuple[str | None, ast.alias]] = {}
        self.statements: dict[str, ast.stmt] = {}
        for statement in _Untyped().visit(ast.parse(source)).body:
            if isinstance(statement, ast.Import | ast.ImportFrom):
                origin = getattr(statement, "module", None)
                self.imports |= {alias.asname or alias.name: (origin, alias) for alias in statement.names}
            else:
                self.statements |= {
                    name: each for each in _spelled_out(statement, namespace) for name in _bound_by(each)
                }


class Excerpt:
    def __init__(self, reserved: Iterable[str], stand_ins: Mapping[str, str]) -> None:
        """`stand_ins` has the source to take in place of a module's own, for one that reads a file of opgold's."""
        self._modules = {name: _Module(source, {}) for name, source in stand_ins.items()}
        self._taken = {*reserved, *vars(builtins)}
        self._names: dict[tuple[str, str], str] = {}
        self._imports: set[str] = set()
        self._statements: dict[str, list[ast.stmt]] = defaultdict(list)
        self._needs: dict[str, set[str]] = defaultdict(set)

    def take(self, module: str, name: str) -> str:
        """What the excerpt calls this definition. Two modules may have used one name."""
        if module not in self._modules:
            self._modules[module] = _Module(inspect.getsource(loaded := import_module(module)), vars(loaded))
        source = self._modules[module]
        if name in source.statements and (module, name) not in self._names:
            self._copy(module, source.statements[name])
        if name in source.statements or name not in source.imports:
            return self._names.get((module, name), name)
        origin, alias = source.imports[name]
        if origin and origin.startswith("opgold."):
            self._needs[module].add(origin)
            return self.take(origin, alias.name)
        if (key := (origin or "", alias.name)) not in self._names:
            fresh = self._name(*key, wanted=name)
            self._imports.add(
                f"from {origin} " * bool(origin) + f"import {alias.name}" + f" as {fresh}" * (fresh != alias.name)
            )
        return self._names[key]

    def _name(self, module: str, name: str, wanted: str) -> str:
        while wanted in self._taken:
            wanted += "_"
        self._taken.add(wanted)
        return self._names.setdefault((module, name), wanted)

    def _copy(self, module: str, statement: ast.stmt) -> None:
        for name in (bound := _bound_by(statement)):
            self._name(module, name, wanted=name)
        used = _globals_in(symtable.symtable(ast.unparse(statement), module, "exec"))
        names = {name: self.take(module, name) for name in [*bound, *used]}
        for node in ast.walk(statement):
            if isinstance(node, ast.Name):
                node.id = names.get(node.id, node.id)
        if isinstance(statement, ast.FunctionDef | ast.ClassDef):
            statement.name = names[statement.name]
        self._statements[module].append(statement)

    def imports(self) -> str:
        return "\n".join(sorted(self._imports, key=lambda line: (line.startswith("from"), line)))

    def definitions(self) -> str:
        order = TopologicalSorter({module: sorted(self._needs[module]) for module in self._modules}).static_order()
        statements = (each for module in order for each in sorted(self._statements[module], key=lambda s: s.lineno))
        return "\n\n\n".join(map(ast.unparse, statements))
