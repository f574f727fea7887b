-- The Mandelbrot set, as a picture: rille examples/mandelbrot.lua [WIDTH [FILE.ppm]]
local rille = require "rille"

local width, picture = tonumber(arg[1]) or 900, arg[2] or "mandelbrot.ppm"
local height, scale, ROUNDS = math.floor(width * 5 / 6), 3 / width, 500

local function rounds_to_escape(c)
    local z = c
    for round = 1, ROUNDS do
        if z.re ^ 2 + z.im ^ 2 > 4 then
            return round
        end
        z = z ^ 2 + c
    end
end

local pixels = rille.zeros(rille.u8, height, 3 * width)
local inside = rille.reduce("+", { height, width }, function(row, column)
    local rounds = rounds_to_escape(rille.c128(column * scale - 2.25, 1.25 - row * scale))
    for channel = 0, rounds and 2 or -1 do
        pixels[row][3 * column + channel] = 127.5 * (1 - math.cos(math.sqrt(rounds) + channel / 2))
    end
    return rounds and 0 or 1
end)

local file = assert(io.open(picture, "wb"))
assert(file:write(("P6\n%d %d\n255\n"):format(width, height)))
for _, row in ipairs(pixels:totable()) do
    for first = 1, #row, 3 do
        assert(file:write(string.char(unpack(row, first, first + 2))))
    end
end
assert(file:close())

print(("device: %s"):format(rille.info().device))
print(("wrote %s; the area of the set is about %.2f"):format(picture, inside * scale ^ 2))
