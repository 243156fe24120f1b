import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
FOLDERS = {"api": "", "spec": "spec/", "reference": "reference/", "fast": "fast/", "oracle": "oracle/"}


def test_the_wheel_is_whole_and_runs_outside_the_checkout(tmp_path):
    source = shutil.copytree(
        ROOT, tmp_path / "source", ignore=shutil.ignore_patterns(".*", "__pycache__", "*.egg-info")
    )
    subprocess.run([sys.executable, "-m", "build", "--outdir", tmp_path, source], check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        packed = {name for name in wheel.namelist() if name.startswith("opgold/")}
    assert packed == {
        f"opgold/{prefix}{path.relative_to(source / folder)}"
        for folder, prefix in FOLDERS.items()
        for path in (source / folder).rglob("*.*")
    }
    code = "import opgold; assert opgold.check('exact', ['softmax'], depth='quick').ok; print(opgold.__file__)"
    environment = {**os.environ, "PYTHONPATH": str(tmp_path / "site")}
    found = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=environment, text=True)
    assert found.startswith(str(tmp_path / "site"))
