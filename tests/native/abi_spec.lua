-- Generated signatures, against what gcc makes of the same declarations.
local ffi = require "ffi"
local rille = require "rille"
local support = require "support"

local COUNT = tonumber(os.getenv "RILLE_TEST_SIGNATURES") or 300

local c_names = require("rille.ctypes").scalar_names
local scalars = { "i8", "u8", "i16", "i32", "u32", "i64", "f32", "f32", "f64", "f64" }

local state = 1
local function random(count)
    state = state * 48271 % 2147483647
    return state % count + 1
end

local declarations = { "#include <stdint.h>" }

-- Gives a rille type and its name in C.
local function random_type(depth)
    if random(10) > 6 - 4 * depth then
        local name = scalars[random(#scalars)]
        return rille[name], c_names[name]
    end
    local fields, members = {}, {}
    for i = 1, random(random(5)) do
        local T, name = random_type(depth + 1)
        fields[i], members[i] = { "f" .. i, T }, ("%s f%d;"):format(name, i)
    end
    local name = "struct s" .. #declarations
    declarations[#declarations + 1] = name .. " {" .. table.concat(members) .. "};"
    return rille.struct(fields), name
end

-- The path of every number in a value of the type.
local function leaves(T, path, list)
    for _, field in ipairs(T.fields or {}) do
        leaves(field.type, path .. "." .. field.name, list)
    end
    list[#list + 1] = not T.fields and path or nil
    return list
end

-- Statements, good in both languages, that number the leaves and that add them up with weights.
local function numbering(paths)
    local assignments, terms, total = {}, { "0" }, 0
    for n, path in ipairs(paths) do
        assignments[n] = ("%s = %d;"):format(path, n % 100)
        terms[n + 1], total = ("%d * WIDE(%s)"):format(n, path), total + n * (n % 100)
    end
    return table.concat(assignments, " "), table.concat(terms, " + "), total
end

local function make_case(number)
    local case = { parameters = {} }
    local names, c_parameters, c_locals, blanks, paths = {}, {}, {}, {}, {}
    for i = 1, random(12) do
        local T, c_name = random_type(0)
        case.parameters[i], names[i] = T, "a" .. i
        c_parameters[i], c_locals[i] = c_name .. " a" .. i, c_name .. " a" .. i .. ";"
        blanks[i] = T.fields and ("A[%d]()"):format(i) or "0"
        leaves(T, names[i], paths)
    end
    local c_result
    case.result, c_result = random_type(0)
    local fill, sum, expected = numbering(paths)
    local fill_result, sum_result, expected_result = numbering(leaves(case.result, "r", {}))
    case.expected = { expected, expected_result }
    local function expand(text)
        return (text:gsub("@(%a+)", {
            n = number, R = c_result, parameters = table.concat(c_parameters, ", "),
            locals = table.concat(c_locals), names = table.concat(names, ", "), fill = fill,
            blank = case.result.fields and "R()" or "0", blanks = table.concat(blanks, ", "),
            sum = sum, fillResult = fill_result, sumResult = sum_result,
        }))
    end
    declarations[#declarations + 1] = expand [[
        @R callee@n(@parameters) { seen = @sum; @R r; @fillResult return r; }
        double caller@n(@R (*f)(@parameters)) { @locals @fill @R r = f(@names); return @sumResult; } ]]
    case.lua = expand [[
        local WIDE, R, A, callee, seen = tonumber, ...
        local function body(@names) seen[0] = @sum local r = @blank @fillResult return r end
        local function call() local @names = @blanks @fill local r = callee(@names) return @sumResult end
        return body, call ]]
    return case
end

describe("structs and numbers", function()
    it("pass between gcc's code and rille's, both ways", function()
        declarations[2] = "#define WIDE(x) (double)(x)\ndouble seen; double *where(void) { return &seen; }"
        local cases = {}
        for number = 1, COUNT do
            cases[number] = make_case(number)
        end
        support.with_folder("abi", function(folder)
            local library = folder .. "/abi.so"
            support.write_file(folder .. "/abi.c", table.concat(declarations, "\n"))
            local built = support.shell(("gcc -O1 -shared -fPIC %s/abi.c -o %s"):format(folder, library))
            assert.equal("", built.err)
            local function extern(name, T) return rille.extern(name, T, { library = library }) end
            local seen = extern("where", rille.fn(rille.ptr(rille.f64), {}))()

            for number, case in ipairs(cases) do
                local T = rille.fn(case.result, case.parameters)
                local callee = extern("callee" .. number, T)
                local body, call = loadstring(case.lua)(case.result, case.parameters, callee, seen)
                local caller = extern("caller" .. number, rille.fn(rille.f64, { T }))
                for way, run in pairs {
                    ["rille calls C"] = rille.func(call),
                    ["C calls rille"] = function() return caller(rille.func(body, T)) end,
                    ["C calls Lua"] = function() return caller(body) end,
                } do
                    seen[0] = -1
                    local returned = run()
                    assert.same(case.expected, { seen[0], returned }, way .. ": " .. T.name)
                end
                assert.equal(ffi.sizeof(case.result.ctype), case.result.size)
            end
        end)
    end)
end)
