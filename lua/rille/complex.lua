-- Complex numbers outside compiled code. Each operation is a host function, so that it is done
-- just as in a kernel.
local core = require "rille.core"
local errors = require "rille.error"
local ffi = require "ffi"
local scalar = require "rille.scalar"

local complex = {}

local c64, c128 = core.scalar_types.c64, core.scalar_types.c128

---Whether it is ours or the FFI's own.
---@return boolean
function complex.is(value)
    return type(value) == "cdata"
        and not scalar.is_typed(value)
        and (ffi.istype(c64.ctype, value) or ffi.istype(c128.ctype, value))
end

---@param T rille.Type
---@return ffi.cdata*
function complex.new(T, re, im)
    if im == nil and complex.is(re) then
        re, im = re.re, re.im
    end
    for _, part in ipairs { re or false, im or 0 } do
        if not scalar.is_number(part) then
            local message = "a number is needed for %s, not %s"
            errors.raise("argument", message:format(T.name, errors.show(part or nil)))
        end
    end
    return T.ctype(tonumber(re), tonumber(im or 0))
end

local function compiled(operation)
    local func
    return function(...)
        for position = 1, select("#", ...) do
            local value = select(position, ...)
            if not (complex.is(value) or scalar.is_number(value)) then
                local message = "attempt to perform arithmetic on a complex number and %s"
                errors.raise("argument", message:format(errors.show(value)))
            end
        end
        func = func or require("rille.func").new(operation, nil, { fp = "default" })
        return (func(...))
    end
end

local operations = {}

---For the operators of typed real numbers, whose metatable is asked first.
---@param operation function
function complex.operate(operation, a, b)
    operations[operation] = operations[operation] or compiled(operation)
    return operations[operation](a, b)
end

local methods = {
    abs = compiled(function(z) return z:abs() end),
    arg = compiled(function(z) return z:arg() end),
    conj = compiled(function(z) return z:conj() end),
    exp = compiled(function(z) return z:exp() end),
    log = compiled(function(z) return z:log() end),
    sqrt = compiled(function(z) return z:sqrt() end),
}
local equal, power = compiled(function(a, b) return a == b end), {}

local metatable = {
    __index = methods,
    __add = compiled(function(a, b) return a + b end),
    __sub = compiled(function(a, b) return a - b end),
    __mul = compiled(function(a, b) return a * b end),
    __div = compiled(function(a, b) return a / b end),
    __unm = compiled(function(a) return -a end),
    __concat = function(a, b) return tostring(a) .. tostring(b) end,
}

function metatable.__eq(a, b)
    return (complex.is(a) or scalar.is_number(a))
        and (complex.is(b) or scalar.is_number(b))
        and equal(a, b)
end

-- A small whole exponent is multiplied out only if it is a constant of the code.
function metatable.__pow(a, b)
    local constant = type(b) == "number" and b % 1 == 0 and math.abs(b) <= 64 and b or "b"
    power[constant] = power[constant]
        or compiled(assert(loadstring("local a, b = ... return a ^ " .. constant)))
    return power[constant](a, b)
end

ffi.metatype(c64.ctype, metatable)
ffi.metatype(c128.ctype, metatable)

return complex
