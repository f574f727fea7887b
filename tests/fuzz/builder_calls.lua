-- Makes any of the calls that rille.h has for a builder, on any of the things made so far, and then
-- compiles the result.
local api = require "rille.api"
local choices = require "choices"
local ffi = require "ffi"

local C = api.C

-- These end a builder, or take what cannot be made up.
local left_out = { "_compile$", "^builder_free", "^change", "^atomic_update", "^import", "^call_kernel", "^string" }
local names = {}
for name in pairs(api.calls) do
    names[#names + 1] = name
    for _, pattern in ipairs(left_out) do
        names[#names] = not name:find(pattern) and names[#names] or nil
    end
end
table.sort(names)

local types = {}
for kind = C.RILLE_BOOL, C.RILLE_C128 do
    types[#types + 1] = C.rille_scalar_type(kind) ~= nil and C.rille_scalar_type(kind) or nil
end
local i32, f32 = C.rille_scalar_type "RILLE_I32", C.rille_scalar_type "RILLE_F32"
local record = C.rille_struct_type(ffi.new("rille_field[2]", { { "a", i32 }, { "b", f32 } }), 2, nil)
for _, element in ipairs { i32, f32, record, C.rille_scalar_type "RILLE_F16", C.rille_scalar_type "RILLE_C64" } do
    table.insert(types, C.rille_array_type(element, 1, nil))
    table.insert(types, C.rille_array_type(element, 2, nil))
    table.insert(types, C.rille_strided_type(element, 1, nil))
    table.insert(types, C.rille_pointer_type(element, nil))
end
table.insert(types, record)
table.insert(types, C.rille_tile_type())
table.insert(types, C.rille_pointer_type(nil, nil))
table.insert(types, C.rille_function_type(i32, ffi.new("const rille_type *[1]", i32), 1, false, nil))

local LIST = 9 -- more than any count that is chosen, or any type's fields
local numbers = { 0, 1, 2, 3, 4, 8, -1 }
local wide_numbers = { 0, 1, 2, 16, 32, 100, -1, 2 ^ 31, 2 ^ 62, -2 ^ 63 }
local texts = { "x", "", "sqrt", "pow", "ldexp", "arg", "abs", "%d", "%s", "%5.2f", "%n", "mov.b32 %0, %1;", '"\n\255' }

local KINDS = { "rille_value *", "rille_function *", "rille_block *", "rille_variable *", "const rille_location *" }
local choose, made -- the step's choices, and the builder's things of each kind

-- For each C type, a function that chooses an argument.
local makers = {}
do
    local function list_of(C_type, make)
        local List = ffi.typeof(C_type .. "[?]")
        return function()
            local list = List(LIST)
            for i = 0, LIST - 1 do
                list[i] = i < 3 and make() or list[i - 3]
            end
            return list
        end
    end
    for _, kind in ipairs(KINDS) do
        makers[kind] = function() return made[kind][#made[kind] - choose.number(#made[kind] + 1)] end
    end
    for C_type, members in pairs(api.enums) do
        local count = 0
        for _ in pairs(members) do
            count = count + 1
        end
        makers[C_type] = function() return choose.number(count + 1) end
    end
    local value = makers["rille_value *"]
    makers["const rille_type *"] = function() return types[choose.number(#types + 1)] end
    makers["const rille_type *const *"] = list_of("const rille_type *", function() return choose.of(types) end)
    makers["const char *"] = function() return texts[choose.number(#texts + 1)] end
    makers["const void *"] = function() return ffi.cast("void *", choose.of(numbers)) end
    makers["rille_value *const *"] = list_of("rille_value *", function() return value() or ffi.cast("void *", 0) end)
    makers["rille_value **"] = function() return ffi.new("rille_value *[?]", LIST) end
    makers["const rille_piece *"] = list_of("rille_piece", function() return { choose.of(texts), value(), value() } end)
    makers.int = function() return choose.of(numbers) end
    makers.int64_t = function() return choose.of(wide_numbers) end
    makers["const int64_t *"] = list_of("int64_t", makers.int64_t)
    makers.double = function() return choose.of { 0, 1.5, -1e300, 0 / 0, math.huge } end
    makers.bool = function() return choose.number(2) == 1 end
    makers.rille_label = function() return { makers["const char *"](), choose.of(numbers) } end
    makers.rille_tile_place = function() return ffi.new("rille_tile_place", value(), value(), value()) end
end

local function perform(b, name, arguments)
    local call = api.calls[name]
    local result = C["rille_" .. name](b, unpack(arguments, 1, #call))
    if made[call.result] and result ~= nil then table.insert(made[call.result], result) end
end

local function take_step(b, step)
    choose = choices.from(step)
    local name, arguments = choose.of(names), {}
    for position, parameter in ipairs(api.calls[name]) do
        arguments[position] = makers[parameter.type]()
    end
    perform(b, name, arguments)
end

local function build(form, steps)
    local b = (form == "func" and C.rille_host_builder_new or C.rille_builder_new)(api.context, nil, 0, nil)
    made = {}
    for _, kind in ipairs(KINDS) do
        made[kind] = {}
    end
    local indices = (form == "loop" or form == "reduction") and 1 or 0
    perform(
        b,
        "function_new",
        { "body", form == "reduction" and f32 or nil, ffi.new("const rille_type *[1]", i32), indices }
    )
    for _, T in ipairs(types) do
        perform(b, "argument", { C.rille_argument_new(b, T, "given") })
    end
    for _, step in ipairs(steps) do
        take_step(b, step)
    end
    return b
end

local function check(failure)
    local is_internal = failure[0] ~= nil and failure[0].kind == "RILLE_ERROR_INTERNAL"
    assert(not is_internal, is_internal and ffi.string(failure[0].message))
    C.rille_error_free(failure[0])
    failure[0] = nil
end

ffi.cdef "void free(void *memory);"

local function compile(form, b, body)
    local failure = ffi.new "rille_error *[1]"
    if form == "func" then
        local func = C.rille_func_compile(b, body, failure)
        if func ~= nil then C.rille_func_pointer(func, nil, failure) end
        C.rille_func_free(func)
        return check(failure)
    end
    local kernel = form == "reduction" and C.rille_reduction_compile(b, body, "RILLE_SUM", nil, failure)
        or C["rille_" .. form .. "_compile"](b, body, failure)
    for _, stage in ipairs(kernel ~= nil and { "ptx", "assembly" } or {}) do
        ffi.C.free(C.rille_kernel_show(kernel, stage, nil, failure))
        check(failure)
    end
    C.rille_kernel_free(kernel)
    check(failure)
end

-- The first error sticks, so after a step that fails the earlier ones are built again.
return function(bytes)
    local form, steps = choices.from(bytes).of { "kernel", "loop", "reduction", "func" }, {}
    local b = build(form, steps)
    for step in bytes:sub(2, 200):gmatch "......" do
        take_step(b, step)
        if C.rille_builder_error(b) == nil then
            table.insert(steps, step)
        else
            C.rille_builder_free(b)
            b = build(form, steps)
        end
    end
    if not C.rille_has_ended(b) then C.rille_return(b, form == "reduction" and C.rille_float(b, f32, 1) or nil) end
    compile(form, b, made["rille_function *"][1])
    C.rille_builder_free(b)
end
