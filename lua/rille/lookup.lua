-- Captured lists of numbers, as arrays that compiled code can index as it runs. A launch compares
-- the list with its last copy, and a changed one gets a new array, since queued work has the old.
local arrays = require "rille.array"
local core = require "rille.core"
local ffi = require "ffi"

local copies = { [false] = {}, [true] = {} } -- for kernels, and for host code
for _, by_list in pairs(copies) do
    setmetatable(by_list, { __mode = "k" })
end

---@return number[]? numbers from 1, for the keys from 0; 0 stands in for a missing key 0
local function numbers_in(list)
    local numbers, count = { rawget(list, 0) or 0 }, 0
    for key, value in next, list do
        if type(key) == "number" then
            if type(value) ~= "number" or key < 0 or key % 1 ~= 0 then
                return nil
            end
            numbers[key + 1], count = value, count + (key > 0 and 1 or 0)
        end
    end
    for key = 1, count do
        if not numbers[key + 1] then
            return nil
        end
    end
    return count > 0 and numbers or nil
end

local function is_unchanged(list, numbers)
    local count = 0
    for key, value in next, list do
        if type(key) == "number" then
            local old = numbers[key + 1]
            local is_same = value == old and (value ~= 0 or 1 / value == 1 / old)
            if not (is_same or value ~= value and old ~= old) then
                return false
            end
            count = count + (key > 0 and 1 or 0)
        end
    end
    return count == #numbers - 1
end

local function element_for(numbers)
    for _, number in ipairs(numbers) do
        if bit.tobit(number) ~= number or 1 / number == -math.huge then
            return core.scalar_types.f64
        end
    end
    return core.scalar_types.i32
end

---@param list table
---@param is_for_host boolean
---@return rille.Array|ffi.cdata*|nil # nil unless it has numbers at the keys from 0 or 1 to n
return function(list, is_for_host)
    local copy = copies[is_for_host][list]
    local device = not is_for_host and core.current_device()
    if copy and copy.device == device and is_unchanged(list, copy.numbers) then
        return copy.array
    end
    local numbers = numbers_in(list)
    if numbers then
        local element = element_for(numbers)
        local array = is_for_host and ffi.new(element.c_name .. "[?]", #numbers, numbers)
            or arrays.from_table(element, numbers)
        copies[is_for_host][list] = { numbers = numbers, array = array, device = device }
        return array
    end
end
