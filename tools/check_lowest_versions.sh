#!/usr/bin/env bash
# Installs the lowest Python and the lowest release of each dependency that pyproject.toml allows,
# and runs tests there. Usage: check_lowest_versions.sh FOLDER [PYTEST ARGUMENTS]
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
mkdir -p "${1:?give a folder to work in}" && work=$(cd "$1" && pwd) && shift
[ $# -gt 0 ] || set -- tests/media tests/annotations

# Each line `"name>=1.2,<2",` of the dependencies becomes `name==1.2`, which must be a release.
sed -n '/^dependencies = \[/,/^\]/s/^ *"\([^"]*\)".*/\1/p' "$root/pyproject.toml" |
    sed -E 's/>=([0-9.]+)[^;]*/==\1/' >"$work/lowest.txt"
lowest() { sed -n "s/^$1==//p" "$work/lowest.txt"; }
python=$(sed -n 's/^requires-python = ">=\([0-9.]*\).*/\1/p' "$root/pyproject.toml")

# PyPI's torch brings gigabytes of CUDA, so the CPU build of that series comes from conda-forge.
conda=$(command -v micromamba || command -v mamba || command -v conda)
[ -d "$work/env" ] || "$conda" create -y -q -p "$work/env" --override-channels -c conda-forge \
    "python=$python" "pytorch=$(lowest torch).*=cpu*" "torchvision=$(lowest torchvision).*" pip
export PATH="$work/env/bin:$PATH"
sed -E 's/^torch(vision)?==[0-9.]+/&.*/' "$work/lowest.txt" >"$work/requirements.txt"
python -m pip install -q --requirement "$work/requirements.txt" hypothesis pycocotools pytest
python -m pip install -q --no-deps --force-reinstall "$root"

cd "$root"
python -m pytest -q -m "not slow" "$@"
echo "The tests passed on Python $python with $(grep == "$work/requirements.txt" | xargs)"
