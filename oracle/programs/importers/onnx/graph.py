"""Walk a graph, and translate each node. Functions are inlined, and control flow is unrolled."""

from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping, Sequence
from functools import cache, partial
from inspect import Signature, signature
from itertools import count, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import onnx
from onnx import AttributeProto, FunctionProto, GraphProto, NodeProto, defs, helper

from opgold.oracle.programs.building import constant
from opgold.oracle.programs.code import MisfitError, ProgramError
from opgold.oracle.programs.importers.onnx.builder import Ops, Translation, UnsupportedError
from opgold.oracle.programs.importers.onnx.files import array_of, nodes_in
from opgold.oracle.programs.importers.onnx.nodes import ANY_LENGTH, NODES
from opgold.oracle.programs.tracing import Symbol
from opgold.spec.call import UNKNOWN
from opgold.spec.dtypes import Array
from opgold.spec.errors import OpError, UsageError

MOST_STEPS = 200_000  # Nodes and calls, with functions inlined and loops unrolled.
MOST_DEPTH = 32
_WITHOUT_MEANING = ("consumed_inputs",)


class _Scope(NamedTuple):
    values: MutableMapping[str, Any]  # A symbol, or a list of them for a sequence.
    opsets: Mapping[str, int]
    attributes: Mapping[str, AttributeProto]  # Those of the function that is being inlined.
    depth: int


def _domain(name: str) -> str:
    return "" if name == "ai.onnx" else name


def kind_of(node: NodeProto) -> str:
    return f"{_domain(node.domain)}.{node.op_type}".removeprefix(".")


def _label(node: NodeProto) -> str:
    return f"{node.name or next(filter(None, node.output), '')!s:.200} ({kind_of(node):.80})"


def _opsets(holder: onnx.ModelProto | FunctionProto) -> dict[str, int]:
    return {_domain(each.domain): each.version for each in holder.opset_import}


def _local_functions(model: onnx.ModelProto) -> dict[tuple[str, str, str], FunctionProto]:
    return {(_domain(each.domain), each.name, each.overload): each for each in model.functions}


def _key(node: NodeProto) -> tuple[str, str, str]:
    return _domain(node.domain), node.op_type, node.overload


def _defining_schema(node: NodeProto, opset: int) -> defs.OpSchema | None:
    """If the standard defines the operator by a function."""
    schema = (
        defs.get_schema(node.op_type, opset)
        if kind_of(node) == node.op_type and defs.has(node.op_type, opset)
        else None
    )
    return schema if schema and (schema.has_function or schema.has_context_dependent_function) else None  # type: ignore[attr-defined]


def check_operators(model: onnx.ModelProto) -> None:
    """Name every operator that cannot be imported, so that a user need not find them one by one."""
    functions, opset, lacking = _local_functions(model), _opsets(model).get("", 1), dict[str, NodeProto]()
    waiting, seen = [model.graph.node], set()
    while waiting:
        for node in nodes_in(waiting.pop()):
            if _key(node) in functions:
                waiting += [functions[_key(node)].node] * (_key(node) not in seen)
                seen.add(_key(node))
            elif kind_of(node) not in NODES and not _defining_schema(node, opset):
                lacking.setdefault(kind_of(node), node)
    if lacking:
        first, *others = lacking
        more = f", nor {', '.join(others[:20])}" * bool(others)
        raise ProgramError(f"node {_label(lacking[first])}: opgold cannot import {first}{more}")


@cache
def _signature(translation: Translation) -> Signature:
    return signature(translation)


def _type_of(value: Any) -> bytes:
    if not isinstance(value, Symbol):
        return onnx.TypeProto().SerializeToString()
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(value.dtype), value.shape).SerializeToString()


def _standard_function(schema: Any, node: NodeProto, inputs: Sequence[Any], opset: int) -> FunctionProto:
    def latest(versions: list[int]) -> int:
        return max((version for version in versions if version <= opset), default=min(versions))

    if schema.has_function:
        body = schema.get_function_with_opset_version(latest(schema.function_opset_versions))
    else:
        version = latest(schema.context_dependent_function_opset_versions)
        types = list(map(_type_of, inputs))
        body = schema.get_context_dependent_function_with_opset_version(version, node.SerializeToString(), types)
    function = FunctionProto.FromString(body)
    if not function.node:
        raise UnsupportedError("this form of it is not supported")
    function.attribute_proto.extend(
        each.default_value for each in schema.attributes.values() if each.default_value.name
    )
    return function


class Walk:
    """It gives the graph's outputs as symbols, and notes what the graph calls each one on the way."""

    def __init__(self, model: onnx.ModelProto, path: Path) -> None:
        self.ops, self.names = Ops(), dict[Symbol, str]()
        self._model, self._path, self._functions, self._steps = model, path, _local_functions(model), count()

    def outputs(self, inputs: Mapping[str, Symbol], weights: Mapping[str, Array]) -> list[Symbol]:
        values = {name: constant(array) for name, array in weights.items()} | dict(inputs)
        self.names = {symbol: name for name, symbol in values.items()}
        scope = _Scope(values, _opsets(self._model), {}, 0)
        self._nodes(self._model.graph.node, scope)
        for output in self._model.graph.output:
            if not isinstance(values.get(output.name), Symbol):
                raise ProgramError(f"the graph's output {output.name} is no tensor that a node writes")
        return list(dict.fromkeys(values[output.name] for output in self._model.graph.output))

    def _nodes(self, nodes: Iterable[NodeProto], scope: _Scope) -> None:
        for node in _in_order(list(nodes)):
            if not scope.depth:
                self.ops.source = _label(node)
            place = f"node {_label(node)}" + f" inside {self.ops.source}" * bool(scope.depth)
            try:
                self._node(node, scope)
            except ProgramError:
                raise
            except UsageError as error:
                raise ProgramError(f"{place}: {error}") from None
            except OpError as error:
                raise MisfitError(f"{place}: {error}") from None
            except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError) as error:
                # A file can give any node any inputs, such as a vector to a convolution.
                raise MisfitError(f"{place}: its inputs or attributes do not suit it: {error}") from None

    def _step(self) -> None:
        if next(self._steps) + self.ops.calls > MOST_STEPS:
            raise UsageError(f"with functions inlined and loops unrolled, the graph has over {MOST_STEPS:,} steps")

    def _node(self, node: NodeProto, scope: _Scope) -> None:
        self._step()
        inputs = [_read(scope, name) for name in node.input]
        results = self._results(_with_references(node, scope.attributes), inputs, scope)
        for name, y in zip_longest(node.output, results if isinstance(results, tuple) else (results,)):
            if not name:
                continue
            if y is None and not scope.depth:
                raise UnsupportedError(f"its output {name} is not supported")
            if isinstance(y, Symbol) and not scope.depth:
                if name in scope.values:
                    raise UsageError(f"it writes {name}, which the graph already has")
                if y in self.names:
                    y = constant(y.held) if y.origin is None and y.held is not None else self.ops.clone(y)
                self.names[y] = name
            scope.values[name] = y

    def _results(self, node: NodeProto, inputs: list[Any], scope: _Scope) -> Any:
        """A tuple for several outputs."""
        if function := self._functions.get(_key(node)):
            return self._inlined(function, node, inputs, scope)
        kind, opset = kind_of(node), scope.opsets.get("", 1)
        if kind not in ANY_LENGTH and any(UNKNOWN in x.shape for x in inputs if isinstance(x, Symbol)):
            raise UnsupportedError("the shape of its input depends on the data")
        try:
            if kind not in NODES:
                raise UnsupportedError(f"opgold cannot import {kind}")
            return self._translated(NODES[kind], node, inputs, scope)
        except UnsupportedError:
            if not (schema := _defining_schema(node, opset)):
                raise
        return self._inlined(_standard_function(schema, node, inputs, opset), node, inputs, scope)

    def _translated(self, translation: Translation, node: NodeProto, inputs: list[Any], scope: _Scope) -> Any:
        attributes = {
            each.name: self._value(each, scope) for each in node.attribute if each.name not in _WITHOUT_MEANING
        }
        while inputs and inputs[-1] is None:
            inputs = inputs[:-1]
        try:
            _signature(translation).bind(self.ops, *inputs, **attributes)
        except TypeError as error:
            raise UnsupportedError(f"this form of it is not supported: {error}") from None
        self.ops.opset, self.ops.wanted = scope.opsets.get("", 1), list(map(bool, node.output))
        return translation(self.ops, *inputs, **attributes)

    def _value(self, attribute: AttributeProto, scope: _Scope) -> Any:
        def plain(value: Any) -> Any:
            if isinstance(value, onnx.TensorProto | onnx.SparseTensorProto):
                return array_of(value, self._path)
            if isinstance(value, GraphProto):
                return partial(self._subgraph, value, scope)
            return value.decode() if isinstance(value, bytes) else value

        value = helper.get_attribute_value(attribute)
        return list(map(plain, value)) if isinstance(value, list) else plain(value)

    def _body(self, nodes: Iterable[NodeProto], outputs: Iterable[str], scope: _Scope) -> tuple[Any, ...]:
        self._step()
        if scope.depth > MOST_DEPTH:
            raise UsageError(f"functions or subgraphs call themselves, or nest over {MOST_DEPTH} deep")
        self._nodes(nodes, scope)
        return tuple(map(scope.values.get, outputs))

    def _subgraph(self, graph: GraphProto, outer: _Scope, *inputs: Any) -> tuple[Any, ...]:
        own = {name: constant(array) for name, array in initializers(graph, self._path).items()}
        own |= zip((each.name for each in graph.input), inputs, strict=False)
        scope = outer._replace(values=ChainMap(own, outer.values), depth=outer.depth + 1)
        return self._body(graph.node, (each.name for each in graph.output), scope)

    def _inlined(self, function: FunctionProto, node: NodeProto, inputs: list[Any], outer: _Scope) -> tuple[Any, ...]:
        values = dict(zip_longest(function.input, inputs[: len(function.input)]))
        attributes = {each.name: each for each in (*function.attribute_proto, *node.attribute)}
        scope = _Scope(values, {**outer.opsets, **_opsets(function)}, attributes, outer.depth + 1)
        return self._body(function.node, function.output, scope)


def _in_order(nodes: list[NodeProto]) -> Iterator[NodeProto]:
    """Each after the nodes that it reads. Tools that edit a graph put new nodes last, and runtimes accept that."""
    writers = {name: place for place, node in enumerate(nodes) for name in node.output if name}
    started, done = set[int](), set[int]()
    waiting = list(reversed(range(len(nodes))))
    while waiting:
        if (place := waiting[-1]) not in started:
            started.add(place)
            inner = list(nodes_in([nodes[place]]))
            reads = [name for node in inner for name in node.input]
            reads += [each.name for node in inner for attribute in node.attribute for each in attribute.g.output]
            waiting += sorted({writers[name] for name in reads if name in writers} - started, reverse=True)
        elif waiting.pop() not in done:
            done.add(place)
            yield nodes[place]


def _read(scope: _Scope, name: str) -> Any:
    if name and name not in scope.values:
        raise UsageError(f"it reads {name}, which no node before it writes")
    return scope.values.get(name)


def _with_references(node: NodeProto, given: Mapping[str, AttributeProto]) -> NodeProto:
    """Inside a function, an attribute may stand for one of the caller's."""
    if not any(each.ref_attr_name for each in node.attribute):
        return node
    own = NodeProto.FromString(node.SerializeToString())
    del own.attribute[:]
    for each in node.attribute:
        if source := given.get(each.ref_attr_name) if each.ref_attr_name else each:
            own.attribute.append(source)
            own.attribute[-1].name = each.name
    return own


def initializers(graph: GraphProto, path: Path) -> dict[str, Array]:
    read: Callable[[Any], Array] = partial(array_of, path=path)
    return {each.name: read(each) for each in graph.initializer} | {
        each.values.name: read(each) for each in graph.sparse_initializer
    }
