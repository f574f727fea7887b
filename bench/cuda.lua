-- The CUDA driver through the FFI, for the peers. It shares rille's context.
local ffi = require "ffi"
local measure = require "measure"
local nvrtc = require "nvrtc"

ffi.cdef [[
int cuDevicePrimaryCtxRetain(void **context, int device);
int cuCtxPushCurrent_v2(void *context);
int cuCtxPopCurrent_v2(void **context);
int cuDeviceGetAttribute(int *value, int attribute, int device);
int cuStreamCreate(void **stream, unsigned flags);
int cuStreamSynchronize(void *stream);
int cuMemAlloc_v2(uint64_t *address, size_t size);
int cuMemFree_v2(uint64_t address);
int cuMemsetD32_v2(uint64_t address, unsigned value, size_t count);
int cuMemcpyDtoDAsync_v2(uint64_t to, uint64_t from, size_t size, void *stream);
int cuMemcpyHtoDAsync_v2(uint64_t to, const void *from, size_t size, void *stream);
int cuMemcpyDtoHAsync_v2(void *to, uint64_t from, size_t size, void *stream);
int cuMemAllocHost_v2(void **memory, size_t size);
int cuMemFreeHost(void *memory);
int cuStreamBeginCapture_v2(void *stream, int mode);
int cuStreamEndCapture(void *stream, void **captured);
int cuGraphInstantiateWithFlags(void **graph, void *captured, unsigned long long flags);
int cuGraphLaunch(void *graph, void *stream);
int cuModuleLoadData(void **module, const void *image);
int cuModuleGetFunction(void **function, void *module, const char *name);
int cuLaunchKernel(void *function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                   unsigned shared, void *stream, void **parameters, void **extra);
]]

local rille = require "rille"
rille.configure { gpu = "on" }
local gpu = rille.info().gpu
assert(gpu.enabled, gpu.reason)

local library = ffi.load "libcuda.so.1"
local driver = measure.checked(library)
local cuda = { driver = driver, launch_address = library.cuLaunchKernel, name = gpu.name }

local output = measure.output
cuda.output = output

local context = output("void *", driver.cuDevicePrimaryCtxRetain, 0)

-- Peers run with the context current. rille runs with none, as it does in a program of its own.
function cuda.in_context(f)
    return function(...)
        driver.cuCtxPushCurrent_v2(context)
        local result = f(...)
        output("void *", driver.cuCtxPopCurrent_v2)
        return result
    end
end

cuda.stream = cuda.in_context(output)("void *", driver.cuStreamCreate, 1)

cuda.ones = cuda.in_context(function(count)
    local address = output("uint64_t", driver.cuMemAlloc_v2, 4 * count)
    driver.cuMemsetD32_v2(address, 0x3f800000, count)
    driver.cuStreamSynchronize(nil)
    return address
end)

cuda.upload = cuda.in_context(function(c_type, list)
    local values = ffi.new(c_type .. "[?]", #list, list)
    local address = output("uint64_t", driver.cuMemAlloc_v2, ffi.sizeof(values))
    driver.cuMemcpyHtoDAsync_v2(address, values, ffi.sizeof(values), cuda.stream)
    cuda.wait()
    return address
end)

function cuda.load(image, name)
    local module = output("void *", driver.cuModuleLoadData, image)
    return output("void *", driver.cuModuleGetFunction, module, name)
end

function cuda.image(source, form, flags)
    return nvrtc.image(source, gpu.target, form, flags)
end

-- Compiles and loads the kernel called "kernel".
function cuda.compile(...)
    return cuda.load(cuda.image(...), "kernel")
end

-- The cubin that `nvcc -O3` makes of a file in this folder.
function cuda.nvcc(file)
    local command = "'%s/bin/nvcc' -O3 -arch=%s -cubin -o /dev/stdout '%s'"
    local compiler = assert(io.popen(command:format(nvrtc.toolkit, gpu.target, measure.path(file))))
    local image = compiler:read "*a"
    compiler:close()
    return image
end

function cuda.attribute(number)
    return output("int", driver.cuDeviceGetAttribute, number, 0)
end

local cells_of = setmetatable({}, { __mode = "k" })

-- A kernel's parameters, from C types and values in turn.
function cuda.parameters(list)
    local addresses, cells = ffi.new("void *[?]", #list / 2), {}
    for i = 1, #list / 2 do
        cells[i] = ffi.new(list[2 * i - 1] .. "[1]", list[2 * i])
        addresses[i - 1] = cells[i]
    end
    cells_of[addresses] = cells
    return addresses
end

function cuda.launch(kernel, grid, block, parameters)
    driver.cuLaunchKernel(kernel, grid[1], grid[2] or 1, grid[3] or 1, block[1], block[2] or 1,
        block[3] or 1, 0, cuda.stream, parameters, nil)
end

function cuda.wait()
    driver.cuStreamSynchronize(cuda.stream)
end

local float = ffi.new "float[1]"

function cuda.read_float(address, index)
    driver.cuMemcpyDtoHAsync_v2(float, address + 4 * index, 4, cuda.stream)
    cuda.wait()
    return float[0]
end

return cuda
