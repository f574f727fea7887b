-- Explicit kernels on the CPU, against the first OpenCL device, which is meant to be PoCL's.
local ffi = require "ffi"
local rille = require "rille"

rille.configure { gpu = "off" }
ffi.cdef [[
int clGetPlatformIDs(unsigned count, void **platforms, unsigned *found);
int clGetPlatformInfo(void *platform, unsigned what, size_t size, void *value, size_t *needed);
int clGetDeviceIDs(void *platform, uint64_t type, unsigned count, void **devices, unsigned *found);
void *clCreateContext(void *, unsigned count, void **devices, void *, void *, int *status);
void *clCreateCommandQueue(void *context, void *device, uint64_t properties, int *status);
void *clCreateProgramWithSource(void *context, unsigned count, const char **texts, void *, int *);
int clBuildProgram(void *program, unsigned count, void **devices, const char *, void *, void *);
void *clCreateKernel(void *program, const char *name, int *status);
void *clCreateBuffer(void *context, uint64_t flags, size_t size, void *from, int *status);
int clSetKernelArg(void *kernel, unsigned position, size_t size, const void *value);
int clEnqueueNDRangeKernel(void *queue, void *kernel, unsigned rank, void *, const size_t *all,
                           const size_t *block, unsigned, void *, void *);
int clEnqueueReadBuffer(void *queue, void *buffer, unsigned waits, size_t offset, size_t size,
                        void *to, unsigned, void *, void *);
int clFinish(void *queue);
]]

local CPU, VERSION, COPY_FROM_HOST = 2, 0x0901, 32
local cl, status = ffi.load "libOpenCL.so.1", ffi.new "int[1]"

local function check(result)
    assert(result == 0, "OpenCL failed with " .. result)
end

local function made(object)
    check(status[0])
    return object
end

local platform, device, version = ffi.new "void *[1]", ffi.new "void *[1]", ffi.new "char[512]"
check(cl.clGetPlatformIDs(1, platform, nil))
check(cl.clGetPlatformInfo(platform[0], VERSION, 512, version, nil))
check(cl.clGetDeviceIDs(platform[0], CPU, 1, device, nil))
local context = made(cl.clCreateContext(nil, 1, device, nil, nil, status))
local queue = made(cl.clCreateCommandQueue(context, device[0], 0, status))

local file = assert(io.open(debug.getinfo(1, "S").source:match "^@(.*)/" .. "/kernels.cu"))
local source = file:read "*a"
file:close()
local texts = ffi.new("const char *[1]", { source })
local program = made(cl.clCreateProgramWithSource(context, 1, texts, nil, status))
check(cl.clBuildProgram(program, 1, device, "", nil, nil))

local peer = { name = ffi.string(version):match "PoCL [%d.]+" or "OpenCL" }

function peer.upload(buffer)
    local memory = cl.clCreateBuffer(context, COPY_FROM_HOST, ffi.sizeof(buffer), buffer, status)
    return ffi.new("void *[1]", made(memory))
end

function peer.download(buffer, memory)
    check(cl.clEnqueueReadBuffer(queue, memory[0], 1, 0, ffi.sizeof(buffer), buffer, 0, nil, nil))
end

function peer.runner(name, grid, block, arguments)
    local kernel = made(cl.clCreateKernel(program, name, status))
    for position, argument in ipairs(arguments) do
        check(cl.clSetKernelArg(kernel, position - 1, ffi.sizeof(argument), argument))
    end
    local shape = ffi.new("size_t[2]", block[1], block[2] or 1)
    local all = ffi.new("size_t[2]", grid[1] * block[1], (grid[2] or 1) * (block[2] or 1))
    return function()
        check(cl.clEnqueueNDRangeKernel(queue, kernel, #grid, nil, all, shape, 0, nil, nil))
        check(cl.clFinish(queue))
    end
end

require "kernel_race"(peer)
