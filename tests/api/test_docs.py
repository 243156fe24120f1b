import re
from pathlib import Path

import pytest

import opgold
from generated_pages import pages

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")), *sorted((ROOT / "reports").glob("*.md"))]


def code_in(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_python_example_runs():
    names = {}
    exec(code_in("docs/usage.md")[0], names)
    assert names["report"].ok


def test_the_examples_of_gradients_run():
    names = {}
    for code in code_in("docs/gradients.md"):
        exec(code, names)
    assert opgold.check(
        {"softmax_backward": names["softmax_backward"]}, cases=[{"op": "softmax", "shapes": [[3, 5]], "dtype": "f32"}]
    ).ok


def test_the_pytorch_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(code_in("docs/pytorch.md")), names)
    assert names["args"][0].shape == (8, 256) and (tmp_path / "shapes.yaml").exists()


def test_the_serving_examples_run_and_their_claim_has_cases():
    names = {}
    exec("".join(code_in("docs/serving.md")), names)
    cases = opgold.cases("paged_attention", "bf16", supports=names["SUPPORTS"], depth="quick")
    assert len(cases) > 20


def test_the_example_backend_passes():
    names = {}
    exec(code_in("docs/backends.md")[0], names)
    assert opgold.check({"softmax": names["softmax"]}, depth="quick").ok


def test_the_readme_shows_a_real_failure(cli):
    path = "examples/tail_fault.py"
    printed = cli("check", "op", "softmax", "--backend", ROOT / path, "--dtype", "f32").stdout
    failure = re.search(r"FAIL .*?\n\n", printed.replace(str(ROOT / path), path), re.DOTALL)[0].strip()
    # NumPy's exp differs in the last digit between CPUs, but the lines shown do not depend on it.
    assert failure in (ROOT / "README.md").read_text(encoding="utf-8")


def test_every_public_name_is_documented():
    text = (ROOT / "docs/usage.md").read_text(encoding="utf-8")
    assert [name for name in opgold.__all__ if f"`{name}" not in text] == []


def test_generated_pages_are_current():
    wanted = pages()
    present = {str(path.relative_to(ROOT)) for path in (ROOT / "docs/ops").iterdir()}
    stale = [
        name
        for name in present | set(wanted)
        if name not in present or (ROOT / name).read_text("utf-8") != wanted.get(name)
    ]
    assert not stale, "run `make pages`"


def test_the_examples_of_low_precision_run():
    names = {}
    exec("\n".join(code_in("docs/low-precision.md")), names)
    assert names["got"].shape == (8, 200)
