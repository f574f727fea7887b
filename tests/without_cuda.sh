# Builds with RILLE_CUDA=OFF, and checks that the gate says so, whatever driver is there.
set -e
folder=$1/without-cuda
cmake -S . -B "$folder" -G Ninja -DRILLE_CUDA=OFF -DCMAKE_BUILD_TYPE=Debug >/dev/null
ninja -C "$folder" rille_command >/dev/null
export LD_LIBRARY_PATH="$1/tests/programs/driver" SCRIPTED_LOG="$folder/calls"
rm -f "$SCRIPTED_LOG"

"$folder/rille" -e '
local info = rille.info()
assert(info.build.cuda == false and info.device == "cpu")
assert(info.gpu.reason:find "built without CUDA")
assert(rille.reduce("+", 4, function(i) return i end) == 6)
local k = rille.kernel(function() end)
local _, failure = pcall(k.ptx, k, {target = "sm_90"})
assert(failure.kind == "no_gpu" and failure.line == 7 and failure.message:find "built without CUDA")'

status=0
"$folder/rille" --gpu=on -e 'rille.zeros(rille.f32, 1)' || status=$?
test $status = 3
test ! -e "$SCRIPTED_LOG"
symbols() {
    nm -D --defined-only --format=just-symbols "$1/lib/librille.so"
}
test "$(symbols "$1")" = "$(symbols "$folder")"
test "$(grep -c 'libcuda\|NVPTXTargetMachine' "$folder/lib/librille.so")" = 0
unset SCRIPTED_LOG LD_LIBRARY_PATH
RILLE_TEST_LIBRARY="$folder/lib" "$1/rille" tests/support/run.lua tests/native/gate_matrix_spec.lua
