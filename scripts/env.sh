# shellcheck shell=bash
# Source this from bash to put what scripts/setup fetched on PATH, for meson, pytest and nvcc.
cuhang_deps=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)/.deps
export PATH=$cuhang_deps/venv/bin:$cuhang_deps/cuda/bin:$PATH:/usr/local/cuda/bin
unset cuhang_deps
