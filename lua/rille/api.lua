-- The C interface through the FFI, declared from the text of rille.h that the module holds.
local core = require "rille.core"
local ffi = require "ffi"

local header, library, context = core.interface()
local text = header
    :gsub("/%*.-%*/", "")
    :gsub("#ifdef __cplusplus.-#endif", "")
    :gsub("\\\n", "")
    :gsub("#define ([%u_]+) (%d+)", "enum { %1 = %2 };")
    :gsub("#[^\n]*", "")
-- The embedder may have declared it too.
if not pcall(ffi.typeof, "rille_cuda_launch") then
    ffi.cdef(text)
end

---@class rille.Parameter
---@field type string as C spells it, without its name
---@field name string

local api = {
    ---@type any
    C = ffi.load(library),
    context = context,
    ---The calls of a builder: for each its result's type, and its parameters after the builder.
    ---@type table<string, {result: string, [integer]: rille.Parameter}>
    calls = {},
    ---For each enum, its members by their short names: "add", "bounds", "block", ...
    ---@type table<string, table<string, integer>>
    enums = {},
}

for result, name, rest in text:gmatch "([%w_ *]-)%s*rille_([%w_]+)%(rille_builder %*b([^)]*)%)" do
    local call = { result = result }
    for C_type, parameter in rest:gmatch ",%s*([^,]-)%s*([%w_]+)%f[,%z]" do
        call[#call + 1] = { type = C_type:gsub("%s+", " "), name = parameter }
    end
    api.calls[name] = call
end

for name, members in text:gmatch "typedef enum ([%w_]+) (%b{})" do
    local values, own_word = {}, name:match("^rille_(%l+)"):upper()
    for member in members:gmatch "RILLE_[%w_]+" do
        values[member:gsub("_" .. own_word, "", 1):sub(#"RILLE_" + 1):lower()] = api.C[member]
    end
    api.enums[name] = values
end

return api
