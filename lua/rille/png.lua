-- Arrays of rank 2 as pictures, through libpng.
local arrays = require "rille.array"
local core = require "rille.core"
local errors = require "rille.error"
local ffi = require "ffi"
local library = require "rille.library"

local png = {}

local Image = ffi.typeof [[struct {
    void *opaque;
    uint32_t version, width, height, format, flags, colormap_entries, warning_or_error;
    char message[64];
}]]
ffi.cdef [[int rille_write_png(void *image, void *memory, size_t *size, int to_8_bits,
    const void *pixels, int32_t row_stride, const void *colours) asm("png_image_write_to_memory");]]
local VERSION, RGBA_BY_INDEX = 1, 11

-- The last index is for NaN, which is transparent.
local SHADES = 255

-- Colours at even steps. Those of viridis are samples of the map by Nathaniel Smith, Stéfan van der
-- Walt and Eric Firing, which is in the public domain (CC0).
local maps = {
    viridis = {
        0x440154,
        0x472d7b,
        0x3b528b,
        0x2c728e,
        0x21918c,
        0x28ae80,
        0x5ec962,
        0xaddc30,
        0xfde725,
    },
    gray = { 0x000000, 0xffffff },
    heat = { 0x000000, 0xc00000, 0xffc000, 0xffffff },
    diverging = { 0x2050b0, 0xffffff, 0xb02020 },
}

local function palette(map)
    local stops = maps[map] or map
    local is_valid = type(stops) == "table" and #stops >= 2
    for _, stop in ipairs(is_valid and stops or {}) do
        is_valid = is_valid and type(stop) == "number" and bit.band(stop, 0xffffff) == stop
    end
    if not is_valid then
        local choices = '"viridis", "gray", "heat", "diverging" or a list such as {0, 0xff8000}'
        library.refuse("colormap must be %s, not %s", choices, errors.show(map))
    end
    local colours = ffi.new("uint8_t[?][4]", SHADES + 1)
    for shade = 0, SHADES - 1 do
        local place = shade / (SHADES - 1) * (#stops - 1)
        local before = math.min(math.floor(place), #stops - 2)
        for channel = 0, 2 do
            local function part(stop)
                return bit.band(bit.rshift(stop, 16 - 8 * channel), 255)
            end
            local from, to = part(stops[before + 1]), part(stops[before + 2])
            colours[shade][channel] = from + (to - from) * (place - before) + 0.5
        end
        colours[shade][3] = 255
    end
    return colours
end

local function value_at(array, i, j)
    local value = array[i][j]
    if type(value) == "boolean" then
        return value and 1 or 0
    end
    return tonumber(value)
end

local function finite_range(array, shape)
    local least, most = core.reduce("min", shape, function(i, j)
        local value = value_at(array, i, j)
        local is_finite = math.abs(value) < math.huge
        return is_finite and value or math.huge, is_finite and -value or math.huge
    end)
    return least, -most
end

local function shades_of(array, least, most)
    local shape = arrays.shape_of(array)
    if not (least and most) then
        local low, high = finite_range(array, shape)
        least, most = least or low, most or high
    end
    -- Halves cannot overflow as they are subtracted.
    local shades, start, span =
        core.empty(core.scalar_types.u8, unpack(shape)), least / 2, most / 2 - least / 2
    core.parallel_for(shape, function(i, j)
        local value = value_at(array, i, j)
        local part = (value / 2 - start) / span
        local shade = part > 0 and math.min(part, 1) * (SHADES - 1) + 0.5 or 0
        shades[i][j] = value ~= value and SHADES or shade
    end)
    return shades
end

local function write(pixels, path, rows, columns, colours)
    local is_loaded, libpng = pcall(ffi.load, "libpng16.so.16")
    if not is_loaded then
        library.refuse("a PNG needs libpng 1.6: %s", libpng)
    end
    local image = Image(nil, VERSION, columns, rows, RGBA_BY_INDEX, 0, SHADES + 1) ---@type any
    -- Deflating adds little to what it cannot shorten.
    local size = ffi.new("size_t[1]", rows * (columns + 1) * 1.25 + 4096)
    local bytes = ffi.new("char[?]", size[0])
    if libpng.rille_write_png(image, bytes, size, 0, pixels, columns, colours) == 0 then
        library.refuse("libpng cannot make this picture: %s", ffi.string(image.message))
    end
    core.save(path, ffi.string(bytes, size[0]))
end

---@param path string
---@param options? {colormap: string|integer[]|nil, min: number?, max: number?}
function png.save_png(array, path, options)
    local element = library.check_array(array, "a picture", 2)
    local rest, map, least, most = library.split_options(options, "colormap", "min", "max")
    local rows, columns = array:shape()
    if next(rest) then
        library.refuse("save_png takes colormap, min and max, not %s", errors.show((next(rest))))
    elseif type(least or 0) ~= "number" or type(most or 0) ~= "number" then
        library.refuse "min and max must be numbers"
    elseif rows * columns == 0 or rows * columns > 2 ^ 30 or math.max(rows, columns) > 1e6 then
        library.refuse(
            "a picture has 1 to 2^30 pixels, and 10^6 on a side, not %d x %d",
            rows,
            columns
        )
    elseif not core.scalar_types[element.name] or element.name:find "^c" then
        library.refuse("a picture is of real numbers or booleans, not of %s", element.name)
    end
    local colours = palette(map or "viridis")
    arrays.read(
        core.beside(array, shades_of, array, least, most),
        write,
        path,
        rows,
        columns,
        colours
    )
end

return png
