from typing import Any

import pytest

from opgold import UsageError
from opgold.spec.registry import find_op, load_family
from opgold.spec.yamlfile import read_yaml

ENTRY = """
negate:
  summary: Flip the sign.
  formula: y = -x
  params:
    x: {type: tensor, dtypes: [floats]}
  outputs:
    y: {shape: {same_as: x}, dtype: {first_of: x}}
  cases: {shapes: [unary]}
  examples:
    - {x: [1], y: [-1]}
"""


def test_a_good_entry_loads(write):
    assert load_family(write("signs.yaml", ENTRY))["negate"].family == "signs"


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("summary", "sumary", "unknown field `sumary`"),
        ("same_as", "same", "did you mean same_as"),
        ("same_as: x", "same_as: [x, x]", "too many"),
        ("first_of: x", "first_of: z", "unknown name 'z'"),
        ("[floats]", "[flaots]", "did you mean floats"),
        (", dtypes: [floats]", "", "needs `dtypes`"),
        ("type: tensor", "type: matrix", "matrix"),
        ("[unary]", "[unery]", "did you mean unary"),
        ("[unary]", "[{z: [N]}]", "unknown parameter 'z'"),
        ("y: [-1]", "why: [-1]", "unknown key 'why'"),
        ("  outputs:\n    y: {shape: {same_as: x}, dtype: {first_of: x}}\n", "", "needs `outputs`"),
        ("  outputs:", "  maps: {neg: x}\n  outputs:", "only a dialect's op has `maps`"),
        ("  formula:", "  summary: Again.\n  formula:", "line 4: key 'summary' is repeated"),
    ],
)
def test_a_bad_entry_is_named_with_its_cause(write, old, new, words):
    with pytest.raises(UsageError, match=r"signs\.yaml") as caught:
        load_family(write("signs.yaml", ENTRY.replace(old, new)))
    assert words in str(caught.value)


def test_a_dialects_op_is_a_composite_and_declares_no_outputs(write, tmp_path, monkeypatch):
    assert find_op("burn.int_add").is_composite
    assert not find_op("add").is_composite
    (tmp_path / "dialects").mkdir()
    monkeypatch.setattr("opgold.spec.registry.ROOT", tmp_path)
    with pytest.raises(UsageError, match="follow from its mapping"):
        load_family(write("dialects/signs.yaml", ENTRY))


def test_scalars_mean_what_their_writer_meant(write):
    path = write("a.yaml", "[1e-5, off, no, 010, 1:30, 2001-01-01, TRUE, -.inf, ~]")
    assert read_yaml(path, Any) == [1e-5, "off", "no", 10, "1:30", "2001-01-01", True, float("-inf"), None]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[" * 40 + "]" * 40, "nests deeper"),
        ("[" * 100_000, "nest"),
        ("a: &a [*a]", "contains itself"),
        ("a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i},' * 9}]\n" for i in range(20)), "more than"),
        ("#" * 2_000_000, "larger than"),
        ("!!python/object/apply:os.getcwd []", "constructor"),
    ],
    ids=["deep", "very deep", "cycle", "aliases", "large", "code"],
)
def test_files_past_a_limit_are_refused(write, text, words):
    with pytest.raises(UsageError, match=words):
        read_yaml(write("a.yaml", text), Any)


def test_a_dialects_entry_takes_what_it_leaves_out(write, tmp_path, monkeypatch):
    softmax = find_op("softmax")
    (tmp_path / "dialects" / "toy").mkdir(parents=True)
    monkeypatch.setattr("opgold.spec.registry.ROOT", tmp_path)
    write("dialects/toy/b.yaml", "soft: {params: {t, axis}, over: floats, maps: {softmax: [t, axis]}}")
    write("dialects/toy/a.yaml", "narrow: {like: soft, over: f16, cases: {data: [ramp]}}")
    narrow, soft = load_family(tmp_path / "dialects" / "toy").values()
    assert (soft.summary, soft.formula) == (softmax.summary, "y[i] = exp(t[i]) / sum_j exp(t[j])")
    assert (soft.params["axis"].of, soft.mixes) == ("t", {"along": ["t", "axis"]})
    assert soft.examples == [{"t": [0, 0], "y": [0.5, 0.5]}] and {"t": ["N", "A"], "axis": 0} in soft.templates
    assert (narrow.cases.dtypes, narrow.cases.data, narrow.templates) == (["f16"], ["ramp"], soft.templates)
    write("dialects/toy/c.yaml", "soft: {like: narrow}")
    with pytest.raises(UsageError, match="soft is defined twice"):
        load_family(tmp_path / "dialects" / "toy")
