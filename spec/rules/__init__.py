"""The named rules that op entries refer to. A rule takes the call, then the arguments that the entry gives it."""

from opgold.spec.discovery import import_all
from opgold.spec.rules import constraints, defaults, mixing, shapes, types
from opgold.spec.rules.table import Rules

SHAPES: Rules = shapes.rule
DTYPES: Rules = types.rule
CONSTRAINTS: Rules = constraints.rule
DEFAULTS: Rules = defaults.rule
MIXES: Rules = mixing.rule
WORK: Rules = mixing.work

import_all("opgold.spec.rules.ops")
