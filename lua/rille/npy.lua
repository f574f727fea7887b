-- NumPy's .npy files.
local arrays = require "rille.array"
local core = require "rille.core"
local elements = require "rille.element"
local errors = require "rille.error"
local ffi = require "ffi"
local header = require "rille.npy_header"
local library = require "rille.library"

local npy = {}

local MAGIC, ALIGNMENT, PIECE_BYTES, LONGEST_HEADER = "\147NUMPY", 64, 2 ^ 22, 2 ^ 24

local fail = header.fail

---@param file file*
local function read_exactly(file, size, what)
    local bytes, problem = file:read(size) ---@type string?, string?
    if problem or #(bytes or "") < size then
        fail("%s", problem or ("it is cut short in its " .. what))
    end
    return bytes or ""
end

---@param file file*
local function read_header(file)
    local start, problem = file:read(#MAGIC)
    if start ~= MAGIC then
        fail(
            "%s",
            problem
                or not start and "it is empty"
                or start:find "^PK" and "it is a .npz archive; unzip it, and load what is inside"
                or start:find "^\128" and "it is a pickle, not data; write it with numpy.save"
                or MAGIC:sub(1, #start) == start and "it is cut short in its header"
                or "it is not a .npy file"
        )
    end
    local major, minor = read_exactly(file, 2, "header"):byte(1, 2)
    if major < 1 or major > 3 or minor ~= 0 then
        fail("it has version %d.%d of the format, and rille knows 1.0 to 3.0", major, minor)
    end
    local length, digits = 0, read_exactly(file, major == 1 and 2 or 4, "header")
    for position, byte in ipairs { digits:byte(1, 4) } do
        length = length + byte * 256 ^ (position - 1)
    end
    if length > LONGEST_HEADER then
        fail("its header is damaged: it claims %.0f bytes", length)
    end
    local text = read_exactly(file, length, "header")
    if text:sub(-1) ~= "\n" then
        fail "its header is damaged: its end has moved, as after a change of line ends"
    end
    return header.read(text)
end

---@param layout rille.NpyHeader
local function is_as_in_memory(layout)
    for _, part in ipairs(layout.parts) do
        if part.from ~= part.to or part.is_swapped or part.is_bool then
            return false
        end
    end
    return layout.size == layout.type.size
end

---@param layout rille.NpyHeader
local function rearrange(layout, to, piece, count)
    local to_size, from_size = layout.type.size, layout.size
    ffi.fill(to, count * to_size)
    for _, part in ipairs(layout.parts) do
        local most = part.is_bool and 1 or 255
        for byte = 0, part.size - 1 do
            local target = to + part.to + byte
            local source = 1 + part.from + (part.is_swapped and part.size - 1 - byte or byte)
            for i = 0, count - 1 do
                target[i * to_size] = math.min(piece:byte(source + i * from_size), most)
            end
        end
    end
end

---A damaged shape must not cost an allocation. A pipe has no size.
---@param file file*
local function check_size(file, wanted)
    local here, size = file:seek(), file:seek "end"
    if here and size and size - here < wanted then
        fail("it is cut short: it has %.0f of %.0f bytes of data", size - here, wanted)
    end
    file:seek("set", here or 0)
end

---@param file file*
local function read_array(file)
    local layout, shape, count = read_header(file), {}, 1
    for axis, extent in ipairs(layout.shape) do
        shape[layout.is_fortran and #layout.shape + 1 - axis or axis] = extent
        count = count * extent
    end
    check_size(file, count * layout.size)
    local array, bytes = arrays.blank(layout.type, unpack(shape))
    local at_a_time, is_plain = math.ceil(PIECE_BYTES / layout.size), is_as_in_memory(layout)
    for first = 0, count - 1, at_a_time do
        local number = math.min(at_a_time, count - first)
        local piece = read_exactly(file, number * layout.size, "data")
        if is_plain then
            ffi.copy(bytes + first * layout.size, piece, #piece)
        else
            rearrange(layout, bytes + first * layout.type.size, piece, number)
        end
    end
    return layout.is_fortran and #shape > 1 and array:transposed():convert() or array
end

---@param path string
---@return rille.Array
function npy.load(path)
    elements.check_not_recording()
    if type(path) ~= "string" then
        library.refuse("a path is needed, not %s", errors.show(path))
    end
    local file, problem = io.open(path, "rb")
    if not file then
        library.refuse("cannot read %s", problem)
    end
    ---@cast file file*
    local is_read, result = pcall(read_array, file) ---@type boolean, any
    file:close()
    local cause = not is_read and type(result) == "table" and rawget(result, "cause")
    if cause then
        library.refuse("cannot load %s: %s", path, cause)
    end
    return is_read and result or error(result, 0)
end

---The oldest version that can hold it, as NumPy writes.
local function with_preamble(text)
    local major = #text > 2 ^ 16 - 2 * ALIGNMENT and 2 or 1
    local width = major == 1 and 2 or 4
    text = text .. (" "):rep(-(#MAGIC + 2 + width + #text + 1) % ALIGNMENT) .. "\n"
    local length = ffi.string(ffi.new("uint32_t[1]", #text), width)
    return MAGIC .. string.char(major, 0) .. length .. text
end

---@param path string
function npy.save_npy(array, path)
    local element, shape = core.array_type(array).element, arrays.shape_of(array)
    local text = header.write(element, shape)
    if not text then
        library.refuse("a .npy file cannot hold %s, since it is or has a pointer", element.name)
    end
    arrays.read(array, function(bytes)
        core.save(path, with_preamble(text), ffi.cast("void *", bytes), arrays.bytes_in(array))
    end)
end

return npy
