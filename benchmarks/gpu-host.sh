#!/usr/bin/env bash
# Check every op on `cuda`, time it beside PyTorch, and write both reports into OUTDIR.
# It needs a Python with opgold's dependencies, numba-cuda and a CUDA build of PyTorch. It installs only this checkout,
# into a temporary folder, and uses no network.
#
# Usage: [PYTHON=python3] [JOBS=cores] benchmarks/gpu-host.sh OUTDIR
set -euo pipefail
[ $# -eq 1 ] || { echo "usage: $0 OUTDIR" >&2; exit 2; }
mkdir -p "$1"
out=$(cd "$1" && pwd)
cd "$(dirname "$0")/.."
python=${PYTHON:-python3}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# From a copy, since an old build/ in the checkout would bring deleted files back.
mkdir "$work/source" "$work/shards"
cp -r pyproject.toml README.md LICENSE api spec reference fast oracle "$work/source"
"$python" -m pip install -q --no-deps --no-build-isolation --no-index --target "$work/site" "$work/source"
export PYTHONPATH="$work/site${PYTHONPATH:+:$PYTHONPATH}" OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1

# Stop at once if the backend cannot load.
"$python" -m opgold check op transpose --dtype f32 --depth quick --backend cuda >/dev/null || [ $? -eq 1 ]

# One process judges on one core, so each op gets its own.
status=0
"$python" -m opgold ops | cut -d' ' -f1 | tac |
    xargs -P "${JOBS:-$(nproc)}" -I{} \
        "$python" -m opgold check op {} --backend cuda --require-all --jobs 2 --json "$work/shards/{}.json" \
        >"$out/conformance-cuda.log" 2>&1 || status=1
if [ "$(ls "$work/shards" | wc -l)" -ne "$("$python" -m opgold ops | wc -l)" ]; then
    tail -n 20 "$out/conformance-cuda.log" >&2
    echo "some ops did not finish; see $out/conformance-cuda.log" >&2
    exit 1
fi
"$python" benchmarks/on_gpu.py conformance "$out/conformance-cuda.md" "$work"/shards/*.json
"$python" benchmarks/on_gpu.py benchmark "$out/benchmark-cuda.md"
exit $status
