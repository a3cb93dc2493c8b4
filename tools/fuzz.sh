#!/bin/bash
# Runs one fuzzer from a build with TEGULA_FUZZ on, such as that of the preset "fuzz".
#
#   tools/fuzz.sh build/fuzz/tests/fuzz/fuzz_onnx -max_total_time=1200   keeps its corpus beside the program
#   tools/fuzz.sh build/fuzz/tests/fuzz/fuzz_onnx --quick                the same short round every time
#
# Other arguments go to libFuzzer, such as a folder from tests/fuzz/seeds.py.
# An input that fails is saved beside the program.
set -eu
program=$1
shift
format=${program##*fuzz_}
root=$(cd "$(dirname "$0")/.." && pwd)
shared=$root/../shared
corpus=$program.corpus

if [ "${1-}" = --quick ]; then
    corpus=$(mktemp -d)
    trap 'rm -r "$corpus"' EXIT
    set -- -seed=1 -runs=5000 -keep_seed=1 -max_total_time=10
fi
mkdir -p "$corpus"

if [ "$format" != operator ] && [ ! -d "$shared" ]; then
    echo "The seeds come from $shared, which is missing."
    [ "${CI-}" = true ] && exit 1 || exit 77
fi
case $format in
tflite | onnx) find "$shared/" -name "*.$format" -size -32k -exec cp --no-preserve=mode -t "$corpus" {} + ;;
npy) for archive in "$shared"/faults/2[12]-*-tfl.npz; do python3 -m zipfile -e "$archive" "$corpus/${archive##*/}"; done ;;
operator) set -- -max_len=512 -len_control=0 "$@" ;;
esac
"$program" -max_len=32768 -timeout=20 -artifact_prefix="$program." "$corpus" "$@"
