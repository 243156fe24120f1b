import json
import shlex
import shutil
import sys
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import pytest
from noisy_kernels import SUBJECTS

from opgold._checks import selection_of, settings_of
from opgold._fused import with_functions
from opgold.oracle.cases.case import build
from opgold.oracle.cases.plan.planner import Kernel
from opgold.oracle.cases.shards import shard_of
from opgold.oracle.goldens.manifest import SetId
from opgold.oracle.goldens.reading import GoldenSet
from opgold.oracle.goldens.running import run_goldens
from opgold.oracle.goldens.verifying import verify_goldens
from opgold.oracle.goldens.writing import write_goldens
from opgold.oracle.running.hosts import InProcess
from opgold.oracle.running.trial import Trial
from small_cases import limit_slabs

FORMAT_1 = Path(__file__).parents[2] / "fixtures/format1"


class Golden:
    """The three commands, without the cost of starting Python."""

    @staticmethod
    def write(folder, ops, dtypes=None, *, seed=0, profile="standard", cases=None, **options):
        settings = settings_of(profile, "quick", seed, None, 60, cases=cases)
        settings.named = frozenset(ops)
        return write_goldens(folder, selection_of(ops, dtypes), settings, **options)

    @staticmethod
    def run(folder, backend, outputs, *, shard=None, timeout=60, resume=False):
        settings = settings_of("standard", "quick", 0, None, timeout, shard)
        return run_goldens(GoldenSet(folder), backend, outputs, settings, resume=resume)

    @staticmethod
    def verify(folder, outputs, shard=None):
        return verify_goldens(GoldenSet(folder), outputs, shard_of(shard), lambda _: None)

    @staticmethod
    def manifest(folder):
        return json.loads((folder / "manifest.json").read_bytes())

    @staticmethod
    def with_outputs(folder, copy, change, **fields):
        """A copy of a set that has the right id, with each stored output changed, and these fields of its manifest."""
        shutil.copytree(folder, copy)
        manifest, set_id = Golden.manifest(folder), SetId()
        for case in manifest["cases"]:
            case.pop("judged", None)
            case["outputs"] = list(map(change, case["outputs"]))
            set_id.add(json.dumps(case).encode())
        (copy / "manifest.json").write_text(json.dumps({**manifest, **fields, "id": str(set_id)}))
        return copy

    @staticmethod
    def as_the_release_wrote_it(folder, copy):
        later = {"slabs", "marks", "noise"}
        return Golden.with_outputs(folder, copy, lambda y: {key: y[key] for key in y.keys() - later}, format=1)

    @staticmethod
    def contents(folder):
        return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.fixture(scope="session")
def golden():
    return Golden


@pytest.fixture(scope="session")
def server():
    return "exec:VALIDATES=1 " + shlex.join([sys.executable, str(Path(__file__).with_name("server.py"))])


@pytest.fixture(scope="session")
def format_1():
    """A set and its right answers, as the first release wrote them. Never write them again."""
    return FORMAT_1 / "goldens", FORMAT_1 / "outputs"


@pytest.fixture
def stored(tmp_path, format_1):
    """Copies of those, to damage."""
    return tuple(shutil.copytree(folder, tmp_path / folder.name) for folder in format_1)


@pytest.fixture(scope="session")
def norms(tmp_path_factory):
    """A set of 16-bit `rms_norm` cases, some of several slabs, and the same as 0.1.0 wrote it."""
    shapes = [{"x": [rows, 512], "weight": [512]} for rows in (4, 140)]
    cases = [{"op": "rms_norm", "dtype": "bf16", "shapes": each, "attrs": {"eps": 1e-6}} for each in shapes]
    Golden.write(marked := tmp_path_factory.mktemp("marked"), ["rms_norm"], ["bf16"], cases=cases)
    unmarked = Golden.as_the_release_wrote_it(marked, tmp_path_factory.mktemp("unmarked") / "set")
    return SimpleNamespace(cases=cases, marked=marked, unmarked=unmarked)


@pytest.fixture(params=SUBJECTS)
def noisy(request, tmp_path_factory):
    """It has its own cache: a parameter of a wider scope would have the readers built again for each value."""
    return _answered(request.param, tmp_path_factory.getbasetemp() / f"noisy {request.param}")


@cache
def _answered(title, root):
    """A set, with the answers of each of its subject's kernels and the verdicts that `check` gives them."""
    subject = SUBJECTS[title]
    name = subject.op
    if callable(name):
        _, (name,) = with_functions(name, [name], subject.shapes)
    cases = [{"op": name, "shapes": subject.shapes}]
    with pytest.MonkeyPatch.context() as patch:
        if subject.slab_elements:
            limit_slabs(patch, subject.slab_elements)
        Golden.write(root / "set", [name], [subject.dtype], cases=cases)
        settings = settings_of("standard", "quick", 0, None, 60, cases=cases)
        recipes = settings.recipes((name, subject.dtype), Kernel(settings.scope.claim(name)))
        trials = [Trial(build(recipe), settings.profiles) for recipe in recipes]
        verdicts = {}
        for fault, kernel in subject.kernels.items():
            Golden.run(root / "set", {name: kernel}, root / fault)
            answers = InProcess({name: kernel}).ask([trial.case for trial in trials])
            verdicts[fault] = {t.case.id: t.verdict(answer) for t, answer in zip(trials, answers, strict=True)}
    return SimpleNamespace(subject=subject, name=name, cases=cases, root=root, folder=root / "set", verdicts=verdicts)
