#!/usr/bin/env bash
# Usage: dist_test.sh CONFIG CHECKPOINT GPUS [flags of tools/test.py]
# For several machines, set NNODES, NODE_RANK and MASTER_ADDR (and perhaps PORT) on each.
set -euo pipefail
inputs=("${1:?give a config}" "${2:?give a checkpoint}") processes=${3:?give the number of GPUs}; shift 3
exec "${PYTHON:-python}" -m torch.distributed.run --nproc_per_node "$processes" \
    --nnodes "${NNODES:-1}" --node_rank "${NODE_RANK:-0}" \
    --master_addr "${MASTER_ADDR:-127.0.0.1}" --master_port "${PORT:-29500}" \
    "$(dirname "$0")/test.py" "${inputs[@]}" --launcher pytorch "$@"
