-- The operations on whole arrays, small and large, against NumPy on the CPU or CuPy on a GPU.
local measure = require "measure"
local rille = require "rille"

local f32, f64, i32 = rille.f32, rille.f64, rille.i32
local SIZES, ROUNDS = { 3 * 2 ^ 10, 3 * 2 ^ 22 }, 7

-- Each has the peer's fastest expression. `x` has floats from 0 to 1, `m` is it in rows of 1,024,
-- and `v` in rows of 3. `k` has integers below 1,000, and `y` and `bins` are for results.
local cases = {
    {
        "Sum",
        "x.sum()",
        function(d)
            rille.reduce("+", d.n, function(i)
                return d.x[i]
            end)
        end,
    },
    {
        "Least and greatest",
        "x.min(), x.max()",
        function(d)
            rille.reduce({ "min", "max" }, d.n, function(i)
                return d.x[i], d.x[i]
            end)
        end,
    },
    {
        "`argmin`",
        "x.argmin()",
        function(d)
            rille.argmin(d.x)
        end,
    },
    {
        "Sum with a branch",
        "xp.sqrt(x[x > 0.5]).sum()",
        function(d)
            rille.reduce("+", d.n, function(i)
                return d.x[i] > 0.5 and math.sqrt(d.x[i]) or 0
            end)
        end,
    },
    {
        "Sum with an inner loop",
        "xp.polyval(terms, x).sum()",
        function(d)
            rille.reduce("+", d.n, function(i)
                local total = 0
                for term = 1, d.terms do
                    total = total * d.x[i] + term
                end
                return total
            end)
        end,
    },
    {
        "Sums of long rows",
        "m.sum(1)",
        function(d)
            rille.reduce("+", { #d.m, 1024 }, function(i, j)
                return d.m[i][j]
            end, { axis = 1, into = d.y:slice(0, #d.m) })
        end,
    },
    {
        "Sums of columns",
        "m.sum(0)",
        function(d)
            rille.reduce("+", { #d.m, 1024 }, function(i, j)
                return d.m[i][j]
            end, { axis = 0, into = d.y:slice(0, 1024) })
        end,
    },
    {
        "Sums of rows of 3",
        "v[:, 0] + v[:, 1] + v[:, 2]",
        function(d)
            rille.reduce("+", { #d.v, 3 }, function(i, j)
                return d.v[i][j]
            end, { axis = 1, into = d.y:slice(0, #d.v) })
        end,
    },
    {
        "A loop over rows of 3",
        "xp.multiply(v, 2, out=w)",
        function(d)
            rille.parallel_for({ #d.v, 3 }, function(i, j)
                d.w[i][j] = 2 * d.v[i][j]
            end)
        end,
    },
    {
        "Gather",
        "x.take(k, out=y)",
        function(d)
            rille.parallel_for(d.n, function(i)
                d.y[i] = d.x[d.k[i]]
            end)
        end,
    },
    {
        "`scan`",
        "x.cumsum(out=y)",
        function(d)
            rille.scan("+", d.x, d.y)
        end,
    },
    {
        "`compact`",
        "x.compress(x > 0.5)",
        function(d)
            rille.compact(d.x, d.y, function(value)
                return value > 0.5
            end)
        end,
    },
    {
        "`histogram`",
        "xp.bincount(k)",
        function(d)
            rille.histogram(d.k, d.bins)
        end,
    },
    {
        "`sort`, with a copy",
        "xp.sort(x)",
        function(d)
            rille.sort(d.y:copy(d.x))
        end,
    },
    {
        "`fill`",
        "y.fill(2)",
        function(d)
            d.y:fill(2)
        end,
    },
    {
        "`copy`",
        "xp.copyto(y, x)",
        function(d)
            d.y:copy(d.x)
        end,
    },
    {
        "`convert`",
        "x.astype('f8')",
        function(d)
            d.x:convert(f64):free()
        end,
    },
    {
        "A transposed copy",
        "m.T.copy()",
        function(d)
            d.m:transposed():convert():free()
        end,
    },
}

local function data_of(n)
    local x, y, k = rille.zeros(f32, n), rille.zeros(f32, n), rille.zeros(i32, n)
    rille.parallel_for(n, function(i)
        x[i], k[i] = rille.random(1, i), 1000 * rille.random(2, i)
    end)
    return {
        n = n,
        x = x,
        y = y,
        k = k,
        m = x:reshape(n / 1024, 1024),
        v = x:reshape(n / 3, 3),
        w = y:reshape(n / 3, 3),
        bins = rille.zeros(i32, 1000),
        terms = 40,
    }
end

local peer = rille.info().gpu.enabled and "CuPy" or "NumPy"
local python = peer == "CuPy" and "python3" or "/usr/bin/python3"

-- Short work is repeated, and waited for each time.
local function race(case, data)
    local repeats = data.n == SIZES[1] and 500 or peer == "CuPy" and 20 or 1
    local own = measure.race(ROUNDS, {
        own = function()
            for _ = 1, repeats do
                case[3](data)
                rille.sync()
            end
        end,
    }).own
    data.peer:write(repeats, " ", case[2], "\n")
    data.peer:flush()
    return own / repeats, data.answers:read "*n"
end

local cells = {}
for _, n in ipairs(SIZES) do
    local data, pipe = data_of(n), os.tmpname()
    os.execute(("rm %s && mkfifo %s"):format(pipe, pipe))
    data.peer = io.popen(
        ("%s '%s' %s %d >%s"):format(python, measure.path "features.py", peer:lower(), n, pipe),
        "w"
    )
    data.answers = assert(io.open(pipe))
    os.remove(pipe)
    data.answers:read "*n"
    for _, case in ipairs(cases) do
        if case[1]:find(os.getenv "RILLE_BENCH_KERNEL" or "") then
            local own, theirs = race(case, data)
            local unit = n == SIZES[1] and 1e6 or 1e3
            cells[case] = (cells[case] or case[1])
                .. (" | %.3g | %.2f"):format(own * unit, theirs / own)
        end
    end
    data.peer:close()
end
measure.row(
    "Operation | Small: rille (µs) | %s / rille | Large: rille (ms) | %s / rille",
    peer,
    peer
)
for _, case in ipairs(cases) do
    if cells[case] then
        measure.row("%s", cells[case])
    end
end
