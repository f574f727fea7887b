-- Explicit kernels on the GPU, against nvcc -O3.
local cuda = require "cuda"
local ffi = require "ffi"

local driver, load, image = cuda.driver, cuda.in_context(cuda.load), cuda.nvcc "kernels.cu"

local peer = { name = "nvcc", is_gpu = true }

peer.upload = cuda.in_context(function(buffer)
    local address = ffi.new "uint64_t[1]"
    driver.cuMemAlloc_v2(address, ffi.sizeof(buffer))
    driver.cuMemcpyHtoDAsync_v2(address[0], buffer, ffi.sizeof(buffer), cuda.stream)
    cuda.wait()
    return address
end)

peer.download = cuda.in_context(function(buffer, address)
    driver.cuMemcpyDtoHAsync_v2(buffer, address[0], ffi.sizeof(buffer), cuda.stream)
    cuda.wait()
end)

function peer.runner(name, grid, block, arguments, launches)
    local kernel, parameters = load(image, name), ffi.new("void *[?]", #arguments, arguments)
    return cuda.in_context(function()
        for _ = 1, launches do
            cuda.launch(kernel, grid, block, parameters)
        end
        cuda.wait()
    end)
end

require "kernel_race"(peer)
