-- Histograms of 2^26 values, written as a plain update, against atomicAdd in CUDA C.
local cuda = require "cuda"
local measure = require "measure"
local rille = require "rille"

local N, ROUNDS = 2 ^ 26, 11

local function peer(source, list)
    local kernel = cuda.in_context(cuda.compile)(source, "CUBIN", {})
    local parameters = cuda.parameters(list)
    return cuda.in_context(function()
        cuda.launch(kernel, { N / 256 }, { 256 }, parameters)
        cuda.wait()
    end)
end

local keys, their_keys = rille.zeros(rille.i32, N), cuda.ones(N)

measure.row "Histogram | rille (ms) | CUDA C (ms) | CUDA C / rille"
local cases = { { "i32", "int", 256 }, { "f32", "float", 256 }, { "i32", "int", 2 ^ 20 } }
for _, case in ipairs(cases) do
    local T, c_type, bins = unpack(case)
    local counts = rille.zeros(rille[T], bins)
    rille.parallel_for(N, function(i) keys[i] = i * 2654435761LL % 4294967291LL % bins end)
    peer([[
        extern "C" __global__ void kernel(int bins, int *keys) {
            long long i = blockIdx.x * blockDim.x + threadIdx.x;
            keys[i] = i * 2654435761LL % 4294967291LL % bins;
        } ]], { "int", bins, "uint64_t", their_keys })()
    local list = { "int", N, "uint64_t", their_keys, "uint64_t", cuda.ones(bins) }
    local times = measure.race(ROUNDS, {
        rille = function()
            rille.parallel_for(N, function(i) counts[keys[i]] = counts[keys[i]] + 1 end)
            rille.sync()
        end,
        c = peer(([=[
            extern "C" __global__ void kernel(int n, const int *keys, %s *counts) {
                int i = blockIdx.x * blockDim.x + threadIdx.x;
                if (i < n) atomicAdd(&counts[keys[i]], 1);
            } ]=]):format(c_type), list),
    })
    assert(rille.reduce("+", bins, function(i) return rille.f64(counts[i]) end) == N * (ROUNDS + 2))
    measure.row("%d bins of `%s` | %.2f | %.2f | %.2f", bins, T, times.rille * 1e3, times.c * 1e3,
        times.c / times.rille)
end
