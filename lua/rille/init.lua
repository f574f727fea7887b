-- rille: runs plain Lua functions as kernels, on a GPU or on the CPU. See docs/lua.md.
local core = require "rille.core"
local elements = require "rille.element"
local errors = require "rille.error"
local types = require "rille.types"
local arrays = require "rille.array"
local externs = require "rille.extern"
local funcs = require "rille.func"
require "rille.module"
require "rille.stream"

---@alias rille.Counts number|number[]

---@class rille.KernelOptions
---@field checks? boolean
---@field fp? "default"|"strict"|"fast"
---@field racecheck? boolean
---@field depth? integer of recursion
---@field max_threads? integer in a block
---@field min_blocks? integer on a multiprocessor
---@field stream? rille.Stream for a loop
---@field commutes? boolean for a reduction: its operator does
---@field unique? boolean for a loop: no two iterations share an element

---@class rille.Options: rille.KernelOptions
---@field gpu? "auto"|"on"|"off"
---@field perf? boolean
---@field trace? boolean
---@field profile? boolean
---@field verify? string|false a target
---@field background? boolean
---@field cache? boolean
---@field cache_dir? string
---@field cache_size? integer in megabytes
---@field memory? "device"|"unified"
---@field runtime? {name: string, cuda: boolean}

---@class rille.Info
---@field version string
---@field device "cpu"|"cuda"
---@field memory string
---@field checks boolean
---@field fp string
---@field build rille.Build
---@field options table<string, {value: string, from: string}>
---@field runtime {name: string, cuda: boolean}
---@field gpu rille.Gate

---@class rille.Build
---@field cuda boolean
---@field commit string
---@field compiler string
---@field llvm string
---@field luajit string
---@field math string?
---@field targets string[]

---@class rille.Gate
---@field policy string
---@field enabled boolean
---@field reason string
---@field steps {name: string, answer: "yes"|"no"|"not asked"}[]
---@field devices string[]
---@field number integer?
---@field driver string?
---@field name string?
---@field target string?

---@class rille.Stats
---@field compiles integer
---@field cache_hits integer
---@field launches {cuda: integer, cpu: integer}

---@class rille.Setup
---@field grid rille.Counts
---@field block rille.Counts
---@field shared? integer
---@field stream? rille.Stream

---@alias rille.PtxOptions {target: string?, quick: boolean?}

---@class rille.Kernel
---@field launch fun(self: rille.Kernel, setup: rille.Setup, ...: any)
---@field explain fun(self: rille.Kernel, setup: rille.Setup, ...: any): string
---@field show fun(self: rille.Kernel, stage: rille.Stage, options: table?, ...: any): string
---@field ptx fun(self: rille.Kernel, options: rille.PtxOptions?, ...: any): string
---@field ir fun(self: rille.Kernel, options: {target: string?}?, ...: any): string
---@field compile fun(self: rille.Kernel, ...: rille.Type): rille.Compiled

---@alias rille.Stage "types"|"ir"|"optimized"|"ptx"|"sass"|"assembly"|"times"
---@alias rille.Operator "+"|"*"|"min"|"max"|table
---@alias rille.IndexFunction fun(axis?: "x"|"y"|"z"): integer

---@class rille
---@field bool rille.Type
---@field i8 rille.Type
---@field i16 rille.Type
---@field i32 rille.Type
---@field i64 rille.Type
---@field u8 rille.Type
---@field u16 rille.Type
---@field u32 rille.Type
---@field u64 rille.Type
---@field f16 rille.Type
---@field bf16 rille.Type
---@field c64 rille.Type
---@field c128 rille.Type
---@field f32 rille.Type
---@field f64 rille.Type
---@field thread_id rille.IndexFunction
---@field block_id rille.IndexFunction
---@field block_dim rille.IndexFunction
---@field grid_dim rille.IndexFunction
---@field global_id rille.IndexFunction
---@field barrier fun()
---@field shared fun(element: rille.Type, ...: integer): rille.Array
---@field dynamic_shared fun(element: rille.Type, offset?: integer, ...: integer): rille.Array
---@field scratch fun(element: rille.Type, ...: integer): rille.Array
---@field atomic rille.Atomic
---@field bit rille.Bit
---@field math rille.Math
---@field tile rille.Tile
---@field vector rille.Vector
---@field warp rille.Warp
---@field barrier_count fun(condition: any): integer
---@field fence fun(scope?: "block"|"device"|"system")
---@field on_gpu fun(): boolean
---@field asm fun(...: rille.Type|string|any): ...
local rille = {
    ---@type fun(element: rille.Type, ...: number): rille.Array
    empty = core.empty,
    ---@type fun(element: rille.Type, ...: number): rille.Array
    pinned = core.pinned,
    ---@type fun(element: rille.Type, rank?: integer): rille.Type
    view_of = core.view_of,
    ---@type fun(device?: integer|"cpu"): rille.Stream
    stream = core.stream_new,
    ---@type fun(element: rille.Type, ...: number): rille.Array
    zeros = core.zeros,
    ---@type fun(element: rille.Type, rank?: integer): rille.Type
    array_of = core.array_of,
    ---@type fun(element?: rille.Type|"self"): rille.Type
    ptr = core.ptr,
    ---@type fun(result: rille.Type?, parameters: (rille.Type|"...")[]): rille.Type
    fn = core.fn,
    ---@type fun(fields: [string, rille.Type][]): rille.Type
    struct = core.struct,
    func = funcs.new,
    extern = externs.new,
    callback = externs.callback,
    ---@type fun(counts: rille.Counts, body: function, options?: rille.KernelOptions)
    parallel_for = core.parallel_for,
    ---@type fun(op: rille.Operator, counts: rille.Counts, body: function, options?: table): any
    reduce = core.reduce,
    ---@type fun(...: any): string
    explain = core.explain,
    ---@type fun(body: function, options?: rille.KernelOptions): rille.Kernel
    kernel = core.kernel,
    ---@type fun(path: string): rille.Module
    load = core.load,
    ---@type fun(text: string, name?: string): rille.Module
    load_ir = core.load_ir,
    ---@type fun(...: rille.Module): rille.Module
    link = core.link,
    ---@type fun()
    sync = core.sync,
    ---@type fun(): rille.Info
    info = core.info,
    ---@type fun(): rille.Stats
    stats = core.stats,
}

---@param element rille.Type
---@param list table
---@return rille.Array
function rille.array(element, list)
    elements.check_not_recording()
    return (arrays.from_table(element, list))
end

---@param element rille.Type
---@param memory ffi.cdata*|lightuserdata
---@param options? rille.WrapOptions
---@return rille.Array
function rille.wrap(element, memory, options)
    return (require("rille.sharing").wrap(element, memory, options))
end

---@param tensor ffi.cdata*|lightuserdata
---@return rille.Array
function rille.from_dlpack(tensor)
    return (require("rille.sharing").from_dlpack(tensor))
end

---@param path string
---@return rille.Array
function rille.load_npy(path)
    return (require("rille.npy").load(path))
end

---@param f function
---@return function
function rille.graph(f)
    return (require "rille.graph"(f))
end

---@return rille.Event
function rille.event()
    return (core.stream_event())
end

---@return lightuserdata
function rille.stream_handle()
    return (core.stream_handle())
end

---@param number integer
function rille.use_gpu(number)
    core.use_gpu(number)
end

---@param path? string
---@return rille.ProfileRow[]
function rille.profile(path)
    return (require("rille.profile").rows(path))
end

---@param stage rille.Stage
---@param ... any as for rille.explain
---@return string
function rille.show(stage, ...)
    return (require("rille.stages").of_loop(stage, ...))
end

---@param f function
---@param ... any
---@return number seconds
---@return rille.Timing
function rille.bench(f, ...)
    return require "rille.bench"(f, ...)
end

---@param subject? any a value, or a name such as "reduce"
function rille.help(subject)
    print((require("rille.help").about(subject)))
end

local function show_kernel(kernel, stage, ...)
    return (require("rille.stages").of_kernel(kernel, stage, ...))
end

core["rille.compiled"].__index.show = show_kernel

---Calls a function of the library, on the stream that the options name.
local function on_stream(options, f, ...)
    local stream = type(options) == "table" and options.stream
    if stream then
        return core.stream_run(stream, f, ...)
    end
    return f(...)
end

---@param path string
---@param things table<string, rille.Compiled|rille.Func|function>
---@param options? rille.ExportOptions
function rille.export(path, things, options)
    require "rille.export"(path, things, options)
end

function core.hooks.reduce(...)
    return require("rille.reductions").reduce(...)
end

for _, name in ipairs { "argmin", "argmax" } do
    ---@param counts rille.Counts|rille.Array
    ---@param f? function
    ---@param options? rille.KernelOptions
    rille[name] = function(counts, f, options)
        return require("rille.reductions").place_of_extreme(name, counts, f, options)
    end
end

---@param op rille.Operator
---@param input rille.Array|function
---@param output rille.Array
---@param options? {exclusive: boolean?}
function rille.scan(op, input, output, options)
    on_stream(options, require("rille.scan").scan, op, input, output, options)
end

---@param input rille.Array|integer
---@param output rille.Array
---@param keep fun(value: any, i: integer): any
---@param options? rille.KernelOptions
---@return integer kept
function rille.compact(input, output, keep, options)
    return (on_stream(options, require("rille.scan").compact, input, output, keep, options))
end

---@param input rille.Array|integer
---@param counts rille.Array
---@param bin_of? fun(value: any, i: integer): integer?
---@param options? rille.KernelOptions
function rille.histogram(input, counts, bin_of, options)
    on_stream(options, require "rille.histogram", input, counts, bin_of, options)
end

---@param keys rille.Array
---@param values? rille.Array
---@param options? {stream: rille.Stream?}
function rille.sort(keys, values, options)
    for name in pairs(type(options) == "table" and options or { options }) do
        if name ~= "stream" then
            local way_out = "to sort downwards, give it a reversed slice"
            errors.raise("argument", "sort's one option is stream; " .. way_out)
        end
    end
    on_stream(options, require "rille.sort", keys, values)
end

---@param options rille.Options
function rille.configure(options)
    if type(options) ~= "table" then
        errors.raise("argument", "configure takes a table of options, not " .. errors.show(options))
    end
    local runtime, settings = options.runtime, {}
    if runtime ~= nil and (type(runtime) ~= "table" or type(runtime.name) ~= "string") then
        errors.raise("argument", 'runtime must be a table such as {name = "legion", cuda = false}')
    end
    for name, value in pairs(options) do
        settings[name] = value
    end
    settings.runtime = nil
    -- The runtime comes last, since it cannot be undone if something else is wrong.
    core.configure(settings)
    core.configurations = (core.configurations or 0) + 1 -- for graphs to notice
    if runtime then
        core.state_runtime(runtime.name, runtime.cuda)
    end
end

-- A kernel that calls one of these is refused by name, and not somewhere inside it.
for name, host_function in pairs(rille) do
    core.builtins[host_function] = core.builtins[host_function]
        or ("rille." .. name .. ", which only ordinary Lua can call")
end

local random = require "rille.random"
rille.random, rille.random_normal, rille.random_words = random.uniform, random.normal, random.words
for _, name in ipairs { "atomic", "bit", "math", "tile", "vector" } do
    rawset(rille, name, {})
end
rawset(rille, "warp", { size = 32 })

-- It is loaded only when it is used, since it has to read rille.h.
rille.builder = {
    ---@param name string
    ---@param T rille.Type
    ---@param body fun(b: rille.Builder, ...: rille.Value): any
    ---@param options? {host: boolean?, names: string[]?}
    func = function(name, T, body, options)
        return require("rille.builder").func(name, T, body, options)
    end,
}
core.call_built = core.intrinsics.call_built
core.intrinsics.call_built, core.intrinsics.is_compiled = nil, nil

for _, names in ipairs { types.scalars, core.intrinsics } do
    for name, value in pairs(names) do
        local group, field = name:match "^(.*)%.(.*)$"
        rawset(group and rawget(rille, group) or rille, field or name, value)
    end
end

---Gives a tile with `f` of each element, or of those at the same place in several tiles.
---@param f function
function rille.tile.map(f, ...)
    local result, tiles = rille.tile.zeros(), { ... }
    for _, name in ipairs { "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7" } do
        local values = {}
        for position, tile in ipairs(tiles) do
            values[position] = tile[name]
        end
        result[name] = f(unpack(values))
    end
    return result
end

core.kernel_metatable.__index = {
    launch = core.kernel_launch,
    explain = core.kernel_explain,
    show = show_kernel,
    ptx = core.kernel_ptx,
    ir = core.kernel_ir,
    compile = core.kernel_compile,
}

---@param kernel userdata
function core.kernel_metatable.__tostring(kernel)
    local source = debug.getinfo(debug.getfenv(kernel)[1], "S")
    return ("kernel at %s:%d"):format(source.short_src, source.linedefined)
end

local function_info = require("jit.util").funcinfo
core.hooks.dump = string.dump

function core.hooks.lookup(list, is_for_host)
    return require "rille.lookup"(list, is_for_host)
end

function core.hooks.index(environment, name)
    return environment[name]
end

---@param f function
function core.hooks.prototype(f)
    return function_info(f).proto
end

return rille
