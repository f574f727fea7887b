-- A matrix product by cuBLAS, between two of rille's loops. cuBLAS queues its work on rille's
-- stream, so nothing has to wait.
--
--     scripts/run --gpu=on examples/cublas.lua
local ffi = require "ffi"
local rille = require "rille"

ffi.cdef [[
int cublasCreate_v2(void **handle);
int cublasDestroy_v2(void *handle);
int cublasSetStream_v2(void *handle, void *stream);
int cublasSgemm_v2(void *handle, int turn_a, int turn_b, int m, int n, int k, const float *alpha,
    const float *a, int a_stride, const float *b, int b_stride, const float *beta, float *c,
    int c_stride);
]]

local function check(status)
    assert(status == 0, "cuBLAS failed with status " .. status)
end

local rows, inner, columns = 300, 200, 100
local a, b = rille.empty(rille.f32, rows, inner), rille.empty(rille.f32, inner, columns)
local c = rille.empty(rille.f32, rows, columns)
print("device: " .. rille.info().device)
assert(rille.info().device == "cuda", "cuBLAS needs a GPU")
rille.parallel_for({ rows, inner }, function(i, k)
    a[i][k] = (i + k) % 5
end)
rille.parallel_for({ inner, columns }, function(k, j)
    b[k][j] = (k * j) % 7
end)

local cublas, handle = ffi.load(arg[1] or "cublas"), ffi.new "void *[1]"
check(cublas.cublasCreate_v2(handle))
check(cublas.cublasSetStream_v2(handle[0], rille.stream_handle()))
-- cuBLAS goes by columns, so it sees each matrix transposed, and is asked for c' = b' a'.
local one, zero = ffi.new("float[1]", 1), ffi.new("float[1]", 0)
check(
    cublas.cublasSgemm_v2(
        handle[0],
        0,
        0,
        columns,
        rows,
        inner,
        one,
        b:pointer(),
        columns,
        a:pointer(),
        inner,
        zero,
        c:pointer(),
        columns
    )
)

local wrong = rille.reduce("+", { rows, columns }, function(i, j)
    local sum = 0
    for k = 0, inner - 1 do
        sum = sum + a[i][k] * b[k][j]
    end
    return sum == c[i][j] and 0 or 1
end)
check(cublas.cublasDestroy_v2(handle[0]))
print(("%d of %d elements are wrong"):format(wrong, rows * columns))
