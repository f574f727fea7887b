local rille = require "rille"
local support = require "support"

local COUNT = 4000

-- For each function its domain, and how many ulps it may be from the C library's double.
local functions = {
    [math] = {
        acos = { -1, 1, 4 }, asin = { -1, 1, 4 }, atan = { -50, 50, 4 }, atan2 = { -9, 9, 4 },
        cos = { -1e4, 1e4, 4 }, cosh = { -40, 40, 4 }, exp = { -80, 80, 4 }, fmod = { -99, 99, 0 },
        log = { 0, 9, 4 }, log10 = { 0, 9, 4 }, pow = { 0, 20, 8 }, sin = { -1e4, 1e4, 4 },
        sinh = { -40, 40, 4 }, sqrt = { 0, 1e6, 0 }, tan = { -1e4, 1e4, 4 }, tanh = { -9, 9, 4 },
    },
    [rille.math] = {
        acosh = { 1, 50, 4 }, asinh = { -50, 50, 4 }, atanh = { -1, 1, 4 }, cbrt = { -99, 99, 4 },
        copysign = { -9, 9, 0 }, erf = { -4, 4, 4 }, erfc = { -4, 9, 8 }, exp2 = { -99, 99, 4 },
        expm1 = { -9, 9, 4 }, hypot = { -1e9, 1e9, 4 }, lgamma = { 3, 99, 8 }, log1p = { -1, 9, 4 },
        log2 = { 0, 9, 4 }, round = { -9, 9, 0 }, rsqrt = { 0, 99, 4 }, tgamma = { 0.1, 30, 512 },
        trunc = { -9, 9, 0 },
    },
}

local function worst_error(f, T, low, high)
    local x, y, out = rille.zeros(T, COUNT), rille.zeros(T, COUNT), rille.zeros(T, COUNT)
    for i = 0, COUNT - 1 do
        x[i], y[i] = low + (high - low) * rille.random(1, i), low + (high - low) * rille.random(2, i)
    end
    if f == math.log then -- whose second argument is a base
        rille.parallel_for(COUNT, function(i) out[i] = f(x[i]) end)
    else
        rille.parallel_for(COUNT, function(i) out[i] = f(x[i], y[i]) end)
    end
    local worst, digits = 0, T == rille.f32 and 24 or 53
    for i = 0, COUNT - 1 do
        local exact = f == math.log and f(x[i]) or f(x[i], y[i])
        local ulps = math.abs(out[i] - exact) / 2 ^ (select(2, math.frexp(exact)) - digits)
        worst = math.max(worst, ulps == ulps and ulps or math.huge)
    end
    return worst
end

describe("the math functions", function()
    for library, cases in pairs(functions) do
        for name, case in pairs(cases) do
            it("keep " .. name .. " within its bound", function()
                for _, T in ipairs { rille.f32, rille.f64 } do
                    local worst = worst_error(library[name], T, case[1], case[2])
                    assert.is_true(worst <= case[3] + 0.5, ("%s: %g ulps"):format(T.name, worst))
                end
            end)
        end
    end

    it("round fma once, and halves away from zero", function()
        local x = 1 + 2 ^ -30
        support.agrees(2, function(i) return rille.math.fma(x, x + i, -1 - 2 ^ -29) end)
        assert.equal(2 ^ -60, rille.math.fma(x, x, -1 - 2 ^ -29))
        assert.same({ -2, -1, 1, 2 }, support.results(4, function(i) return rille.math.round(i - 1.5) end))
    end)

    it("take the sign of a NaN as positive", function()
        local x = rille.array(rille.f64, { -2 })
        local function sign() return rille.math.copysign(1, math.log(x[0])) + rille.math.copysign(1, -math.log(x[0])) end
        assert.same({ 2, 2 }, { sign(), support.result(sign) })
    end)

    it("name a bad argument", function()
        support.fails("argument", "argument 2 of rille.math.hypot must be a number, not nil", function()
            rille.math.hypot(1) --!
        end)
    end)
end)
