-- NVRTC through the FFI. It needs no GPU.
local ffi = require "ffi"
local measure = require "measure"

ffi.cdef [[
int nvrtcCreateProgram(void **program, const char *source, const char *name, int, void *, void *);
int nvrtcCompileProgram(void *program, int count, const char **options);
int nvrtcGetPTXSize(void *program, size_t *size);
int nvrtcGetPTX(void *program, char *ptx);
int nvrtcGetCUBINSize(void *program, size_t *size);
int nvrtcGetCUBIN(void *program, char *cubin);
int nvrtcDestroyProgram(void **program);
]]

local nvrtc = { toolkit = os.getenv "CUDA_HOME" or "/usr/local/cuda" }
local library = measure.checked(ffi.load(nvrtc.toolkit .. "/lib64/libnvrtc.so"))

-- Each way to compile, by a name that begins with "optimising" or "fast": its form and its flags.
nvrtc.routes = {}
for _, form in ipairs { "PTX", "CUBIN" } do
    for _, flags in ipairs { {}, { "--minimal" }, { "-Ofc=max" }, { "--minimal", "-Ofc=max" } } do
        local kind = flags[#flags] == "-Ofc=max" and "fast" or "optimising"
        nvrtc.routes[("%s %s %s"):format(kind, form, table.concat(flags, " "))] = { form, flags }
    end
end

-- Races the contenders against the fastest route of each kind, which a heat chooses. `peer(route)`
-- gives a contender, or nil. The times of those two are called "optimising" and "fast".
function nvrtc.race(rounds, contenders, peer)
    local peers, heat = {}, {}
    for name, route in pairs(nvrtc.routes) do
        peers[name] = peer(route)
        heat[name] = peers[name] and math.min(measure.turn(peers[name]), measure.turn(peers[name]))
    end
    for _, kind in ipairs { "optimising", "fast" } do
        contenders[kind] = peers[measure.fastest(heat, "^" .. kind)]
    end
    return measure.race(rounds, contenders)
end

-- `form` is "PTX" or "CUBIN".
function nvrtc.image(source, target, form, flags)
    local options =
        { "-arch=" .. (form == "PTX" and target:gsub("sm", "compute") or target), unpack(flags) }
    local program =
        measure.output("void *", library.nvrtcCreateProgram, source, "kernel.cu", 0, nil, nil)
    library.nvrtcCompileProgram(program, #options, ffi.new("const char *[?]", #options, options))
    local size = ffi.new "size_t[1]"
    library["nvrtcGet" .. form .. "Size"](program, size)
    local image = ffi.new("char[?]", size[0])
    library["nvrtcGet" .. form](program, image)
    library.nvrtcDestroyProgram(ffi.new("void *[1]", program))
    return image
end

return nvrtc
