-- Gravity among many bodies, written with a small vector class. Its tables live in registers.
local rille = require "rille"

local Vector = {}
Vector.__index = Vector

local function vector(x, y, z) return setmetatable({ x = x, y = y, z = z }, Vector) end
function Vector.__add(a, b) return vector(a.x + b.x, a.y + b.y, a.z + b.z) end
function Vector.__sub(a, b) return vector(a.x - b.x, a.y - b.y, a.z - b.z) end
function Vector.__mul(a, scale) return vector(a.x * scale, a.y * scale, a.z * scale) end
function Vector:squared() return self.x * self.x + self.y * self.y + self.z * self.z end

local function get(array, i) return vector(array[i][0], array[i][1], array[i][2]) end
local function set(array, i, v) array[i][0], array[i][1], array[i][2] = v.x, v.y, v.z end

local n, steps, dt, softening = 1024, 100, 0.005, 0.01
local position, velocity = rille.zeros(rille.f64, n, 3), rille.zeros(rille.f64, n, 3)
rille.parallel_for({ n, 3 }, function(i, axis) position[i][axis] = rille.random(1, i, axis) end)

local function drift(i) set(position, i, get(position, i) + get(velocity, i) * (dt / 2)) end

local function kick(i)
    local here, pull = get(position, i), vector(0, 0, 0)
    for j = 0, n - 1 do
        local offset = get(position, j) - here
        local squared = offset:squared() + softening
        pull = pull + offset * (1 / (squared * math.sqrt(squared)))
    end
    set(velocity, i, get(velocity, i) + pull * (dt / n))
end

local function energy()
    local kinetic = rille.reduce("+", n, function(i) return get(velocity, i):squared() end)
    local potential = rille.reduce("+", { n, n }, function(i, j)
        return -1 / math.sqrt((get(position, i) - get(position, j)):squared() + softening)
    end)
    return (kinetic + potential / n) / (2 * n)
end

local before = energy()
for _ = 1, steps do
    rille.parallel_for(n, drift)
    rille.parallel_for(n, kick)
    rille.parallel_for(n, drift)
end
print(("device: %s"):format(rille.info().device))
print(("energy: %.6f before, %.6f after"):format(before, energy()))
