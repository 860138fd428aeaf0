#!/usr/bin/env bash
# Usage: dist_train.sh CONFIG GPUS [flags of tools/train.py]
# For several machines, set NNODES, NODE_RANK and MASTER_ADDR (and perhaps PORT) on each.
set -euo pipefail
inputs=("${1:?give a config}") processes=${2:?give the number of GPUs}; shift 2
exec "${PYTHON:-python}" -m torch.distributed.run --nproc_per_node "$processes" \
    --nnodes "${NNODES:-1}" --node_rank "${NODE_RANK:-0}" \
    --master_addr "${MASTER_ADDR:-127.0.0.1}" --master_port "${PORT:-29500}" \
    "$(dirname "$0")/train.py" "${inputs[@]}" --launcher pytorch "$@"
