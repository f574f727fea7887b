-- Random parallel loops over arrays, of the kinds that hot code tiles, and some that it cannot.
local loops = {}

local state

local function random(count)
    state = state * 48271 % 2147483647
    return state % count
end

local function pick(list) return list[random(#list) + 1] end

local names = { "i", "j", "k" }

-- Counts whose product is a little above `size`.
local function choose_counts(rank, size)
    local counts = {}
    for axis = rank, 2, -1 do
        counts[axis] = pick(axis == rank and { 1, 3, 8, 36, 97, 128, 131, 256, 500, 1024 } or { 1, 2, 7, 32, 67 })
        size = size / counts[axis]
    end
    counts[1] = math.ceil(size) + random(5)
    if rank == 2 and random(3) == 0 then
        counts[1] = math.ceil(math.sqrt(size * counts[2]) / 4) * 4 + random(2)
        counts[2] = counts[1]
    end
    return counts
end

-- With `reach`, the index may be that far from the iteration's own.
local function index_along(axis, reach)
    local name, count, offset = names[axis], "n" .. axis, random(3) - 1
    local forms = {
        name,
        ("(%s + %s + %d) %% %s"):format(name, count, offset, count),
        ("math.max(0, math.min(%s + %d, %s - 1))"):format(name, offset, count),
        ("%s - 1 - %s"):format(count, name),
        "0",
    }
    return random(4) == 0 and pick(forms) or ("%s + %d"):format(name, reach * offset)
end

local function element(counts, reach, replaced)
    local indices = {}
    for axis = 1, #counts do
        indices[axis] = index_along(axis, reach)
    end
    if replaced then
        local axis = random(#counts) + 1
        indices[axis] = counts[axis] > 40 and replaced or ("%s %% n%d"):format(replaced, axis)
    elseif #counts == 2 and counts[1] == counts[2] and random(2) == 0 then
        indices[1], indices[2] = indices[2], indices[1]
    end
    return ("%s[%s]"):format(pick { "a", "b" }, table.concat(indices, "]["))
end

local function statement(counts, reach)
    local x, y = element(counts, reach), element(counts, reach)
    local forms = {
        ("s = s * c + %s - %s"):format(x, y),
        ("s = s + %s * %s"):format(x, y),
        ("if %s > s then s = s + 1 end"):format(x),
        ("if %s > 50 then s = s - %s end"):format(x, y),
        ("for q = 0, %s do s = s * c + %s * %s end"):format(
            pick { "2", "m", "37" },
            element(counts, reach, "q"),
            element(counts, reach, "q")
        ),
        ("s = s + %s"):format(element(counts, reach, ("math.floor(%s) %% 40"):format(x))),
        ("s = math.sqrt(math.abs(s + %s))"):format(x),
        ("s = s + %s"):format(names[#counts]),
    }
    return forms[math.min(random(#forms), random(#forms + 2)) + 1]
end

-- Gives the counts, and a chunk that takes (a, b, c, m, n1, n2, n3) and gives a function of the
-- indices. The arrays have those counts and elements from 0 to 99, and m is below 40.
function loops.generate(seed, size)
    state = seed * 7919 + 1
    local rank = pick { 1, 2, 2, 2, 3 }
    local counts, reach, tests, lines = choose_counts(rank, size), random(3), {}, {}
    for axis = 1, rank do
        tests[axis] = ("%s >= %d and %s < n%d - %d"):format(names[axis], reach, names[axis], axis, reach)
    end
    tests[rank + 1] = pick { "true", "true", "true", "i >= " .. names[rank], "(i + " .. names[rank] .. ") % 3 == 0" }
    for position = 1, random(3) + 1 do
        lines[position] = statement(counts, reach)
    end
    local source = [[
        local a, b, c, m, n1, n2, n3 = ...
        return function(%s)
            local s = rille.f32(1)
            if %s then
                %s
            end
            return s
        end]]
    return counts,
        source:format(table.concat(names, ", ", 1, rank), table.concat(tests, " and "), table.concat(lines, "\n")),
        pick
end

return loops
