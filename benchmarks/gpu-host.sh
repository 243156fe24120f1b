#!/usr/bin/env bash
# Check every op on `cuda`, time it beside PyTorch, and write both reports into OUTDIR.
# It needs a Python with opgold's dependencies, numba-cuda and a CUDA build of PyTorch. It installs only this checkout,
# into a temporary folder, and uses no network.
#
# Usage: [PYTHON=python3] [ONLY=check|benchmark] benchmarks/gpu-host.sh OUTDIR [OPTION...]
# Options go to `opgold check`, such as --depth standard, --dtype f32, --backend torch:cuda or --shard 1/4. By default
# it checks every dtype at quick depth. `opgold report` merges the JSON files of shards.
set -euo pipefail
[[ $# -ge 1 && $1 != -* && ${ONLY:-} =~ ^(check|benchmark|)$ ]] || { sed -n 's/^# Usage/usage/p' "$0" >&2; exit 2; }
mkdir -p "$1"
out=$(cd "$1" && pwd)
shift
cd "$(dirname "$0")/.."
python=${PYTHON:-python3}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# From a copy, since an old build/ in the checkout would bring deleted files back.
mkdir "$work/source"
cp -r pyproject.toml README.md LICENSE api spec reference fast oracle "$work/source"
"$python" -m pip install -q --no-deps --no-build-isolation --no-index --target "$work/site" "$work/source"
export PYTHONPATH="$work/site${PYTHONPATH:+:$PYTHONPATH}" OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1

# Stop at once if the backend cannot load.
"$python" -m opgold check op transpose --dtype f32 --depth quick --backend cuda >/dev/null || [ $? -eq 1 ]

status=0
if [ "${ONLY:-}" != benchmark ]; then
    # A first run beside the checks compiles the benchmark's kernels. Its times mean nothing.
    [ "${ONLY:-}" = check ] || "$python" benchmarks/on_gpu.py /dev/null &>/dev/null &
    "$python" -m opgold check all --backend cuda --depth quick --jobs "$(nproc)" \
        --json "$out/conformance-cuda.json" --markdown "$out/conformance-cuda.md" "$@" || status=$?
    wait
fi
[ "${ONLY:-}" = check ] || "$python" benchmarks/on_gpu.py "$out/benchmark-cuda.md"
exit $status
