-- The operators of reduce and scan as functions of the kernel language, for the library's kernels.
local errors = require "rille.error"
local types = require "rille.types"

local operators = {}

local scalars = types.scalars

local functions = {
    ["+"] = function(a, b) return a + b end,
    ["*"] = function(a, b) return a * b end,
    min = function(a, b) return (b < a or b ~= b) and b or a end,
    max = function(a, b) return (a < b or b ~= b) and b or a end,
}
local identities = { ["+"] = 0, ["*"] = 1, min = math.huge, max = -math.huge }

---The operator's function, and its identity as a Lua number unless it is the user's.
---@param op rille.Operator
---@return function combine
---@return any identity
function operators.parts(op)
    if functions[op] then
        return functions[op], identities[op]
    elseif type(op) ~= "table" or type(op[1]) ~= "function" or op[2] == nil or op[3] ~= nil then
        local message = 'the operator must be "+", "*", "min", "max" or {combine, identity}, not '
        errors.raise("argument", message .. errors.show(op))
    end
    return op[1], op[2]
end

---The type that arithmetic on an array's elements is done in.
---@param T rille.Type
---@return rille.Type
function operators.computed_type(T)
    return (T == scalars.f16 or T == scalars.bf16) and scalars.f32 or T
end

---An infinity stands for an integer type's extreme.
local function as_identity(T, value)
    local sign = T.name:match "^([iu])%d+$"
    if not sign or (value ~= math.huge and value ~= -math.huge) then
        return T(value)
    end
    local greatest = bit.rshift(-1ULL, 64 - 8 * T.size + (sign == "i" and 1 or 0))
    return T(value > 0 and greatest or bit.bnot(greatest))
end

---@param op rille.Operator
---@param T rille.Type
local function make_typed(op, T)
    local combine, identity = operators.parts(op)
    if not (T.fields and functions[op]) then
        local is_ordered = op == "min" or op == "max"
        if functions[op] and (T == scalars.bool or is_ordered and T.name:find "^c%d") then
            errors.raise("argument", T.name .. " values need an operator of their own")
        end
        return function(a, b) return T(combine(a, b)) end, as_identity(T, identity)
    end
    local fields, zeros = {}, {}
    for position, field in ipairs(T.fields) do
        local combine_field, zero = make_typed(op, operators.computed_type(field.type))
        fields[position], zeros[position] = { field.name, combine_field }, zero
    end
    return function(a, b)
        local result = {}
        for position, field in ipairs(fields) do
            result[position] = field[2](a[field[1]], b[field[1]])
        end
        return T(result)
    end, T(zeros)
end

---@class rille.TypedOperator
---@field type rille.Type
---@field combine function which gives a value of that type
---@field identity any
---@field commutes boolean

---@param op rille.Operator
---@param T rille.Type of the array that the results go to
---@return rille.TypedOperator
function operators.typed(op, T)
    T = operators.computed_type(T)
    local combine, identity = make_typed(op, T)
    return { type = T, combine = combine, identity = identity, commutes = functions[op] ~= nil }
end

return operators
