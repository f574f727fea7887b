-- Twelve kernels, each written once and spelt for Lua, CUDA C, Numba and Triton.
--
-- Iteration `i` reads `x`, of floats, and `k`, of indices below 64; both have SLACK more elements
-- than the loop. It leaves its result in the float `s`, which starts as x[i]. It may use `t`, `u`.
local rille = require "rille"

local cases = { COUNT = 4096, SLACK = 4096 }

local function repeated(count, ...)
    local forms, lines = { ... }, {}
    for n = 1, count do
        lines[n] = forms[n % #forms + 1]:gsub("#", n)
    end
    return table.concat(lines, "\n")
end

local function add(title, text)
    cases[#cases + 1] = { title = title, text = text }
end

add("saxpy", "s = 2.5 * s + x[i + 1]")
add("5-point stencil", "s = 0.25 * (x[i + 1] + x[i + 64] + x[i + 66] + x[i + 129]) - x[i + 65]")
add("Gather", "s = s * x[k[i]] + x[k[i + 1] + 64]")
add("Polynomial", "t = s\n" .. repeated(16, "s = s * t + #.5"))
add(
    "5x5 convolution",
    "for p in 5\nfor q in 5\ns = s + x[p * 5 + q] * x[i + p * 64 + q]\nend\nend"
)
add("Matrix product", "for p in 64\ns = s + x[i + p] * x[p * 64 + k[i]]\nend")
add(
    "n-body",
    [[
for p in 256
t = x[p] - x[i]
u = x[p + 256] - x[i + 256]
u = t * t + u * u + 0.01
s = s + t * x[p + 512] / (u * sqrt(u))
end]]
)
add(
    "Black-Scholes",
    [[
t = (log((s + 1.0) / 1.5) + 0.065) / (0.3 * sqrt(x[i + 1] + 1.0))
u = 1.0 / (1.0 + 0.2316 * abs(t))
u = 0.3989 * exp(-0.5 * t * t) * u * (0.3194 + u * (-0.3566 + u * 1.7815))
s = s * choose(t > 0.0; 1.0 - u; u) - 1.5 * exp(-0.02 * x[i + 1])]]
)
add("Waves", repeated(4, "s = s + sin(#.5 * x[i + #])", "s = s * cos(s - #.0)"))
add("100 branches", repeated(100, "s = choose(s > #.0; s - x[i + 1]; s * 1.5)"))
add("200 loads", repeated(200, "s = s * 0.5 + x[i + #]"))
add(
    "2,000 statements",
    "t = x[i + 1]\n" .. repeated(2000, "s = s * 0.5 + t", "t = t * 0.25 - s + #.0")
)

local languages = {
    Lua = {
        ["for"] = "for %1 = 0, %2 - 1 do",
        ["end"] = "end",
        call = "math.%1(",
        choose = "(%1 and %2 or %3)",
    },
    C = {
        ["for"] = "for (int %1 = 0; %1 < %2; %1++) {",
        ["end"] = "}",
        call = "%1f(",
        choose = "(%1 ? %2 : %3)",
        float = "%0f",
        after = ";",
    },
    Numba = {
        ["for"] = "for %1 in range(%2):",
        call = "math.%1(",
        choose = "(%2 if %1 else %3)",
        float = "float32(%0)",
    },
    Triton = { ["for"] = "for %1 in range(%2):", call = "tl.%1(", choose = "tl.where(%1, %2, %3)" },
}

local function with_loads(line)
    return (
        line:gsub("(%a)(%b[])", function(array, index)
            return ("tl.load(%s + (%s))"):format(array, with_loads(index:sub(2, -2)))
        end)
    )
end

local function spell_line(line, name)
    local language = languages[name]
    if line:find "^for" or line == "end" then
        return line == "end" and (language["end"] or "")
            or line:gsub("for (%a) in (%d+)", language["for"])
    end
    line = line:gsub("choose%((.-); (.-); (.-)%)", function(...)
        local parts = { ... }
        return (
            language.choose:gsub("%%(%d)", function(n)
                return parts[n + 0]
            end)
        )
    end)
    line = line:gsub("%f[%a.](%a%a%a+)%(", language.call)
        :gsub("%f[%a]absf", "fabsf")
        :gsub("%d+%.%d+", language.float or "%0")
    line = name == "Numba" and line:gsub("math.abs", "abs")
        or name == "Triton" and with_loads(line)
        or line
    return line .. (language.after or "")
end

-- The statements, as far indented as a Python function's. A new `number` makes a new kernel.
function cases.body(case, language, number)
    local lines, depth = {}, 1
    for line in ("s = x[i]\n%s\ns = s + %d.0"):format(case.text, number):gmatch "[^\n]+" do
        depth = depth - (line == "end" and 1 or 0)
        lines[#lines + 1] = ("    "):rep(depth) .. spell_line(line, language)
        depth = depth + (line:find "^for" and 1 or 0)
    end
    return table.concat(lines, "\n")
end

function cases.cuda(case, number, name)
    return ([[
extern "C" __global__ void %s(int n, const float *x, const int *k, float *y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float s, t, u;
%s
    y[i] = s;
}
]]):format(name or "kernel", cases.body(case, "C", number))
end

-- A chunk that takes (x, k, y) and gives the body of a loop.
function cases.lua(case, number)
    return ("local x, k, y = ... return function(i)\nlocal s, t, u\n%s\ny[i] = s end"):format(
        cases.body(case, "Lua", number)
    )
end

function cases.run(case, number, x, k, y)
    rille.parallel_for(#y, assert(load(cases.lua(case, number)))(x, k, y))
end

-- Gives x, k and y; and a function that launches a peer's kernel on copies of them, and gives the
-- address of its results. Those are in one of so many rows of their own.
function cases.data(cuda, rows)
    local length = cases.COUNT + cases.SLACK
    local x, k = rille.zeros(rille.f32, length), rille.zeros(rille.i32, length)
    rille.parallel_for(length, function(i)
        x[i], k[i] = i % 16 / 16, i * 7 % 64
    end)
    local results, parameters = cuda.ones(cases.COUNT * (rows or 1)), {}
    local their_x, their_k = cuda.upload("float", x:totable()), cuda.upload("int", k:totable())
    local function row_at(row)
        return results + 4 * cases.COUNT * (row - 1)
    end
    for row = 1, rows or 1 do
        parameters[row] = cuda.parameters {
            "int",
            cases.COUNT,
            "uint64_t",
            their_x,
            "uint64_t",
            their_k,
            "uint64_t",
            row_at(row),
        }
    end
    return x,
        k,
        rille.zeros(rille.f32, cases.COUNT),
        function(kernel, row)
            cuda.launch(kernel, { cases.COUNT / 256 }, { 256 }, parameters[row])
            return row_at(row)
        end
end

function cases.check(case, result, expected)
    assert(
        math.abs(result - expected) <= 1e-3 * math.abs(expected),
        case.title .. " has a wrong result"
    )
end

return cases
