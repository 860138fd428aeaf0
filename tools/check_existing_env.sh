#!/usr/bin/env bash
# Builds a typical OpenMMLab environment from conda-forge, adds mmhand, and proves that nothing
# was replaced and that both tiny configs train there. Usage: check_existing_env.sh FOLDER
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
mkdir -p "${1:?give a folder to work in}" && cd "$1"
conda=$(command -v micromamba || command -v mamba || command -v conda)
[ -d env ] || "$conda" create -y -q -p "$PWD/env" --override-channels -c conda-forge \
    python=3.10 "pytorch=2.1.*=cpu*" torchvision numpy=1.26 mmcv=2.1.0 pip
export PATH="$PWD/env/bin:$PATH"
# conda-forge's mmcv needs OpenCV, and does not always bring it.
python -m pip install -q opencv-python "numpy==1.26.*"

versions='import mmcv, mmcv._ext, numpy, torch
print(torch.__version__, numpy.__version__, mmcv.__version__, mmcv._ext.__file__)'
before=$(python -c "$versions")
python "$root/tools/install_into_env.py"
[ "$before" = "$(python -c "$versions")" ] || { echo "replaced: $before" >&2; exit 1; }
mmhand env

rm -rf run
python -c 'from pathlib import Path
from mmhand.synthetic import kitchen, workshop
kitchen.render_kitchens(Path("run/kitchens"), train_scenes=16, val_scenes=2)
workshop.render_workshop(Path("run/bmp_tiny"), train_videos=2, val_videos=1, repeats=1)'
mmhand prepare fha-kitchens --train run/kitchens/train.csv --val run/kitchens/val.csv \
    --videos run/kitchens/videos --out run/mghad_tiny
for config in mghad_tiny bmp_tiny; do
    shared=(--data "run/$config" --work-dir "run/$config/work")
    for epochs in 1 2; do
        mmhand train "$config" "${shared[@]}" --no-pretrained --resume \
            --cfg-options train_cfg.max_epochs=$epochs >/dev/null
    done
    mmhand test "$config" "run/$config/work/epoch_2.pth" "${shared[@]}" >/dev/null
    cat "run/$config/work/metrics.json"
done
echo "Both tiny configs trained, resumed and tested beside $before"
