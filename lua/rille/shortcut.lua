-- A call of a small host function from a hot Lua loop, in a form that LuaJIT compiles.
--
-- A shortcut is generated Lua that tests that the arguments are numbers and that everything the
-- function read is still the very same value, and then calls its C pointer through the FFI. LuaJIT
-- lifts those tests out of the loop. If one fails, the call is made in the usual way.
local core = require "rille.core"
local ffi = require "ffi"

local shortcut = {}

local MOST_READS = 16 -- each takes up to three of a function's 60 upvalues
local NUMBER = 2 -- enum tag
local scalars = core.scalar_types

-- What the FFI converts as rille does.
local argument_tests = {
    [scalars.f64] = "type(@) == 'number'",
    [scalars.f32] = "type(@) == 'number'",
    [scalars.bool] = "type(@) == 'boolean'",
    [scalars.u64] = "(type(@) == 'number' and @ >= 0 and @ < 2^63 or istype(u64, @))",
    [scalars.i64] = "(type(@) == 'number' and @ >= -2^63 and @ < 2^63 or istype(i64, @))",
}
for _, name in ipairs { "i8", "u8", "i16", "u16", "i32", "u32" } do
    argument_tests[scalars[name]] = "type(@) == 'number' and @ >= -2^31 and @ < 2^31"
end

---The C type that means the same as the code does for these arguments, if there is one.
---@param code rille.Code
---@return rille.Type?
function shortcut.type_for(code, ...)
    local parameters, returned = { ... }, code.returned[1]
    for position = 1, select("#", ...) do
        if type(parameters[position]) ~= "number" or position > MOST_READS then
            return nil
        end
        parameters[position] = scalars.f64
    end
    if #code.returned > 1 or returned and returned.tag ~= NUMBER then
        return nil
    end
    return core.fn(code.signature.result, parameters)
end

---@param T rille.Type
function shortcut.suits(T)
    for _, parameter in ipairs(T.parameters) do
        if not argument_tests[parameter] then
            return false
        end
    end
    return not T.result or argument_tests[T.result] ~= nil
end

-- How to test each kind of read, in terms of its source s, its key k and the value v that it gave.
local read_tests = {
    upvalue = "rawequal(s@, v@)",
    field = "rawequal(rawget(s@, k@), v@)",
    item = "rawequal(rawget(s@, k@), v@)",
    metatable = "rawequal(getmetatable(s@), v@)",
    environment = "k@[0] == v@",
}

local template = [[
local type, rawget, rawequal, getmetatable, istype, i64, u64, select, unpack = ...
local pointer, has_faulted, raise, call, r = select(10, ...)
LOCALS
return function(func, ...)
    local NAMES = ...
    if select("#", ...) == COUNT TESTS then
        local result = pointer(ARGUMENTS)
        if has_faulted[0] ~= 0 then raise() end
        return RESULT
    end
    return call(func, ...)
end]]

local function join_upvalues(fast, reads)
    for index = 1, debug.getinfo(fast, "u").nups do
        local read = reads[tonumber(debug.getupvalue(fast, index):match "^s(%d+)$")]
        if read and read[1] == "upvalue" then
            debug.upvaluejoin(fast, index, read[2], read[3] + 1)
        end
    end
end

---@param code rille.Code bound for C
---@param call function the usual way
---@return function?
function shortcut.make(code, call)
    local reads = core.func_reads(code.object, code.captured)
    if not reads or #reads > MOST_READS then
        return nil
    end
    local locals, tests, names = {}, {}, {}
    for n, read in ipairs(reads) do
        local op, source, key = unpack(read)
        if op == "environment" then
            read[3] = ffi.cast("const intptr_t *", key)
            read[4] = read[3][0]
        elseif op == "metatable" then
            read[4] = debug.getmetatable(source)
        elseif op == "upvalue" then
            read[4] = select(2, debug.getupvalue(source, key + 1))
        elseif op ~= "body" then
            read[4] = rawget(source, key)
        end
        locals[n] = ("local s@, k@, v@ = unpack(r[@], 2, 4)"):gsub("@", n)
        local test = read_tests[op] or "true"
        if rawequal(read[4], 0) then -- which equals -0
            test = test .. " and " .. test:gsub("^rawequal%((.*), v@%)$", "1 / %1 == 1 / v@")
        end
        tests[n] = "and " .. test:gsub("@", n)
    end
    for n, parameter in ipairs(code.signature.parameters) do
        names[n] = "a" .. n
        tests[#tests + 1] = "and " .. argument_tests[parameter]:gsub("@", names[n])
    end
    local source = template:gsub("%u%u+", {
        LOCALS = table.concat(locals, "\n"),
        NAMES = #names > 0 and table.concat(names, ", ") or "_",
        COUNT = #names,
        TESTS = table.concat(tests, " "),
        ARGUMENTS = table.concat(names, ", "),
        RESULT = code.signature.result and "result" or "",
    })
    local chunk = assert(loadstring(source, debug.getinfo(1, "S").source))
    local fast = chunk(type, rawget, rawequal, getmetatable, ffi.istype, scalars.i64.ctype,
        scalars.u64.ctype, select, unpack, code.pointer,
        ffi.cast("const volatile int *", code.has_faulted), core.raise_left_fault, call, reads)
    join_upvalues(fast, reads)
    -- It uses no globals, so its environment is free to keep the code loaded.
    debug.setfenv(fast, code)
    return fast
end

return shortcut
