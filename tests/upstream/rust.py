"""Just enough of an interpreter to run a Rust test that builds tensors from literals, calls ops and compares."""

import math
import operator
import re
from collections import ChainMap
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import tree_sitter_rust
from tree_sitter import Language, Parser

PARSER = Parser(Language(tree_sitter_rust.language()))
OPERATORS = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "==": operator.eq, "!=": operator.ne, "<": operator.lt,
    "<=": operator.le, ">": operator.gt, ">=": operator.ge, "<<": operator.lshift, ">>": operator.rshift,
    "&": operator.and_, "|": operator.or_, "^": operator.xor, "&&": operator.and_, "||": operator.or_,
}  # fmt: skip
LONGEST_LOOP = 5000
NUMBER_TYPES = r"[iuf](8|16|32|64|size)"
CONSTANTS = {
    "NAN": math.nan, "INFINITY": math.inf, "NEG_INFINITY": -math.inf, "PI": math.pi, "E": math.e, "TAU": math.tau,
    "SQRT_2": math.sqrt(2), "LN_2": math.log(2), "LN_10": math.log(10), "None": None,
    **{f"FRAC_PI_{n}": math.pi / n for n in (2, 3, 4, 6, 8)},
}  # fmt: skip
# These change only ownership or type.
TRANSPARENT = {"clone", "unwrap", "expect", "into", "iter", "into_iter", "collect", "to_vec", "as_slice", "elem"}
ON_NUMBERS = {"ln": math.log, "abs": abs, "sqrt": math.sqrt, "exp": math.exp, "sin": math.sin, "cos": math.cos}
# The comparison wraps these, as it converts them to the result's type.
ON_NUMBERS |= {"wrapping_add": operator.add, "wrapping_pow": operator.pow}


class UntranslatedError(Exception):
    """The test goes beyond this interpreter, or beyond the dialect."""


class Name(str):
    """A path that stands for itself, as an enum's variant does."""

    @property
    def last(self):
        return self.rpartition("::")[2]


class Struct(dict):
    name = ""


class Range(NamedTuple):
    start: int | None
    end: int | None
    step: int = 1


class TypedList(list):
    """An array whose literals or annotation say what it holds."""

    element = None


@dataclass
class Test:
    name: str
    body: object


def text(node):
    return node.text.decode()


def _children(node):
    return [child for child in node.named_children if "comment" not in child.type and child.type != "attribute_item"]


def _path(node):
    """Without generic arguments."""
    path = re.sub(r"\s", "", text(node))
    while (shorter := re.sub(r"(::)?<[^<>]*>", "", path)) != path:
        path = shorter
    return Name(path)


def _parsed(source):
    root = PARSER.parse(f"fn f() {{ {source} }}".encode()).root_node
    if root.has_error:
        raise UntranslatedError("a macro's arguments")
    return _children(root.children[0].child_by_field_name("body"))[0]


def _quotient(a, b):
    return int(math.copysign(abs(a) // abs(b), a * b)) if isinstance(a, int) and isinstance(b, int) else a / b


class Interpreter:
    """One file. `library` gives the meaning of the project's own functions, methods, operators and assertions."""

    def __init__(self, source, library):
        self.library, self.functions, self.tests = library, {}, []
        self._declare(PARSER.parse(source).root_node, "")

    def _declare(self, node, owner):
        attributes = ""
        for item in node.named_children:
            field = item.child_by_field_name
            if item.type == "function_item":
                self.functions[owner + text(field("name"))] = item
                if "#[test]" in attributes and not re.search("should_panic|ignore", attributes):
                    self.tests.append(Test(text(field("name")), field("body")))
            elif item.type == "impl_item":
                self._declare(field("body"), f"{_path(field('type'))}::")
            if "comment" not in item.type:
                attributes = attributes + text(item) if item.type == "attribute_item" else ""

    def run(self, test):
        self.value(test.body, ChainMap())

    def value(self, node, names):
        if not (evaluate := getattr(self, f"_{node.type}", None)):
            raise UntranslatedError(node.type)
        return evaluate(node, names)

    def _field(self, node, field, names):
        return self.value(node.child_by_field_name(field), names)

    def _bind(self, pattern, value, names):
        if pattern.type in ("tuple_pattern", "slice_pattern"):
            parts = [child for child in pattern.children if child.is_named or child.type == "_"]
            for part, item in zip(parts, value, strict=True):
                self._bind(part, item, names)
        else:
            names[text(pattern).split()[-1].lstrip("&")] = value

    def _block(self, node, names):
        names, last = names.new_child(), None
        for statement in _children(node):
            last = self.value(statement, names)
        return last

    def _inner(self, node, names):
        return self.value(_children(node)[-1], names)

    _expression_statement = _parenthesized_expression = _reference_expression = _try_expression = _inner

    def _nothing(self, *_):
        return None

    _use_declaration = _type_item = _empty_statement = _nothing

    def _let_declaration(self, node, names):
        pattern = node.child_by_field_name("pattern") or node.child_by_field_name("name")
        self._bind(pattern, self._field(node, "value", names), names)

    _const_item = _let_declaration

    def _assignment_expression(self, node, names):
        name = text(node.child_by_field_name("left"))
        if not (scope := next((each for each in names.maps if name in each), None)):
            raise UntranslatedError("an assignment to an element")
        scope[name] = self._field(node, "right", names)

    def _for_expression(self, node, names):
        for item in self._items(self._field(node, "value", names)):
            self._bind(node.child_by_field_name("pattern"), item, inner := names.new_child())
            self._field(node, "body", inner)

    def _if_expression(self, node, names):
        if not isinstance(condition := self._field(node, "condition", names), bool):
            raise UntranslatedError("a condition on a tensor")
        branch = node.child_by_field_name("consequence" if condition else "alternative")
        return branch and self.value(branch, names)

    _else_clause = _inner

    def _items(self, value):
        if isinstance(value, Range):
            if len(range(*value)) > LONGEST_LOOP:
                raise UntranslatedError("a long loop")
            return list(range(*value))
        if not isinstance(value, list):
            raise UntranslatedError("a loop over a tensor")
        return value

    def _integer_literal(self, node, _):
        digits = re.sub(f"_|{NUMBER_TYPES}$", "", text(node)) if "0x" not in text(node) else text(node)
        return float(digits) if re.search("f(32|64)$", text(node)) else int(digits, 0)

    def _float_literal(self, node, _):
        return float(re.sub(f"_|{NUMBER_TYPES}$", "", text(node)))

    def _boolean_literal(self, node, _):
        return text(node) == "true"

    def _string_literal(self, node, _):
        return text(node)

    def _identifier(self, node, names):
        if (path := _path(node)) in names:
            return names[path]
        if limit := re.fullmatch(
            r"([iuf])(8|16|32|64)::(MIN|MAX)", path.replace("FloatElem", "f32").replace("IntElem", "i32")
        ):
            dtype = np.dtype(f"{limit[1]}{int(limit[2]) // 8}")
            number = getattr((np.finfo if limit[1] == "f" else np.iinfo)(dtype), limit[3].lower())
            return float(number) if limit[1] == "f" else number
        if path.last not in CONSTANTS and "::" not in path:
            raise UntranslatedError("a name from another file")
        return CONSTANTS.get(path.last, path)

    _scoped_identifier = _self = _identifier

    def _array_expression(self, node, names):
        if node.child_by_field_name("length"):
            items = TypedList([self.value(_children(node)[0], names)] * self._field(node, "length", names))
        else:
            items = TypedList(self.value(child, names) for child in _children(node))
        items.element = (found := re.search(r"(?<![a-zA-Z])[if](32|64)", text(node))) and found[0]
        return items

    def _tuple_expression(self, node, names):
        return tuple(self.value(child, names) for child in _children(node))

    def _range_expression(self, node, names):
        dots = next(child for child in node.children if child.type in ("..", "..="))
        start, end = (side and self.value(side, names) for side in (dots.prev_named_sibling, dots.next_named_sibling))
        return Range(start, end if dots.type == ".." else end + 1 or None)

    def _struct_expression(self, node, names):
        struct = Struct()
        struct.name = _path(node.child_by_field_name("name"))
        for each in _children(node.child_by_field_name("body")):
            if each.type != "base_field_initializer":
                struct[text(each.named_children[0])] = self._inner(each, names)
        return struct

    def _field_expression(self, node, names):
        owner, field = self._field(node, "value", names), text(node.child_by_field_name("field"))
        if not isinstance(owner, Struct | tuple):
            raise UntranslatedError(f"the field {field}")
        return owner[int(field) if field.isdigit() else field]

    def _index_expression(self, node, names):
        items, index = (self.value(child, names) for child in _children(node))
        if not isinstance(index, int):
            raise UntranslatedError("a slice of a list")
        return self._items(items)[index]

    def _type_cast_expression(self, node, names):
        value, target = self._field(node, "value", names), text(node.child_by_field_name("type"))
        return float(value) if target[0] in "fF" else int(value)

    def _unary_expression(self, node, names):
        value, sign = self._inner(node, names), node.children[0].type
        if sign == "*":
            return value
        if isinstance(value, int | float):
            return -value if sign == "-" else not value
        return self.library.method(value, {"-": "neg", "!": "not"}[sign], [])

    def _binary_expression(self, node, names):
        left, sign, right = self._field(node, "left", names), node.children[1].type, self._field(node, "right", names)
        if not isinstance(left, int | float) or not isinstance(right, int | float):
            return self.library.operator(left, sign, right)
        if sign == "%":
            return left - right * int(_quotient(left, right))
        return _quotient(left, right) if sign == "/" else OPERATORS[sign](left, right)

    def _closure_expression(self, node, names):
        def closure(*arguments):
            inner = names.new_child()
            for pattern, argument in zip(_children(node.child_by_field_name("parameters")), arguments, strict=True):
                self._bind(pattern.child_by_field_name("pattern") or pattern, argument, inner)
            return self._field(node, "body", inner)

        return closure

    def _macro_invocation(self, node, names):
        macro, inside = _path(node.child_by_field_name("macro")).last, text(node.children[-1])[1:-1]
        if macro == "vec":
            return self.value(_parsed(f"[{inside}]"), names)
        if macro == "s":
            slices = [self._stepped(each, names) for each in inside.split(",") if each.strip()]
            return slices if len(slices) > 1 else slices[0]
        if macro == "assert_eq":
            return self.library.assert_eq(*(self.value(each, names) for each in _children(_parsed(f"[{inside}]"))[:2]))
        if macro not in ("assert", "println"):  # These hold no expected value.
            raise UntranslatedError(f"{macro}!")
        return None

    def _stepped(self, source, names):
        index, *step = (self.value(_parsed(each), names) for each in source.split(";"))
        return Range(*index[:2], *step) if isinstance(index, Range) else index

    def _local_call(self, function, arguments):
        names = ChainMap()
        for parameter, argument in zip(_children(function.child_by_field_name("parameters")), arguments, strict=True):
            self._bind(parameter.child_by_field_name("pattern") or parameter, argument, names)
        return self._field(function, "body", names)

    def _method(self, owner, name, arguments):
        if isinstance(owner, Struct) and (function := self.functions.get(f"{owner.name}::{name}")):
            return self._local_call(function, [owner, *arguments])
        with suppress(NotImplementedError):
            return self.library.method(owner, name, arguments)
        if name in TRANSPARENT:
            return owner
        if isinstance(owner, int | float) and name in ON_NUMBERS:
            return ON_NUMBERS[name](owner, *arguments)
        if isinstance(owner, list | Range) and name in ("map", "len") and all(map(callable, arguments)):
            return list(map(*arguments, self._items(owner))) if arguments else len(self._items(owner))
        raise UntranslatedError(f".{name}()")

    def _call_expression(self, node, names):
        callee = node.child_by_field_name("function")
        callee = callee.child_by_field_name("function") if callee.type == "generic_function" else callee
        is_method = callee.type == "field_expression"
        owner = self._field(callee, "value", names) if is_method else None
        arguments = [self.value(child, names) for child in _children(node.child_by_field_name("arguments"))]
        if is_method:
            return self._method(owner, text(callee.child_by_field_name("field")), arguments)
        if (path := _path(callee)) in self.functions:
            return self._local_call(self.functions[path], arguments)
        if path in names or path == "Some":
            return names[path](*arguments) if path in names else arguments[0]
        return self.library.function(path, arguments, text(callee))
