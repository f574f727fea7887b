-- help(x): the rows and paragraphs of the manual that speak of something.
local arrays = require "rille.array"
local core = require "rille.core"
local rille = require "rille"

local help = {}

local PAGES = "arrays loops lua streams blocks host modules "
    .. "export builder stages command testing configuration language"
local FOLDER = debug.getinfo(1, "S").source:match "^@(.*)help%.lua$" .. "manual/"
local WIDTH, MOST_PASSAGES = 88, 24

local OVERVIEW = [[
x = rille.array(rille.f32, {1, 2, 3})                    an array, indexed from 0
rille.parallel_for(#x, function(i) x[i] = 2 * x[i] end)  a loop, on the GPU if there is one
rille.reduce("+", #x, function(i) return x[i] end)       a reduction

help(rille.reduce) or help "reduce" explains a name, and help(x) an array or other value.
Tab completes names, Ctrl-C stops what is running, and Ctrl-D leaves. The manual is in
]]

---@class rille.Passage
---@field head string a row's first cell; or nothing
---@field text string
---@field page string

---@return rille.Passage[]
local function read_manual()
    local passages = {}
    for page in PAGES:gmatch "%S+" do
        local file = assert(io.open(FOLDER .. page .. ".md"))
        local text =
            file:read("*a"):gsub("```.-```", ""):gsub("%[([^%]]*)%]%b()", "%1"):gsub("%*%*", "")
        file:close()
        for block in (text .. "\n\n"):gmatch "(%S.-)\n\n" do
            for head, rest in block:gmatch "| ([^\n]-) | ([^\n]*) |" do
                passages[#passages + 1] =
                    { head = head, text = rest:gsub(" | ", "; "), page = page }
            end
            passages[#passages + 1] = not block:find "^[|#]"
                    and { head = "", text = block, page = page }
                or nil
        end
    end
    return passages
end

local function wrapped(text)
    local lines, line = {}, "   "
    for word in text:gmatch "%S+" do
        if #line + #word >= WIDTH then
            lines[#lines + 1], line = line, "   "
        end
        line = line .. " " .. word
    end
    lines[#lines + 1] = line
    return table.concat(lines, "\n")
end

local letters = {
    [core.kernel_metatable] = "k",
    [core["rille.compiled"]] = "c",
    [core["rille.module"]] = "m",
    [core["rille.stream"]] = "s",
    [core["rille.event"]] = "e",
}

local function name_of(value)
    for name, field in pairs(rille) do
        if rawequal(field, value) then
            return name
        end
        for inner, member in pairs(type(field) == "table" and field or {}) do
            if rawequal(member, value) then
                return name .. "." .. inner
            end
        end
    end
    local owners =
        { arrays.methods, package.loaded["rille.testing"] or {}, package.loaded["rille.mpi"] or {} }
    for metatable in pairs(letters) do
        owners[#owners + 1] = metatable.__index
    end
    for _, module in pairs(arrays.homes) do
        owners[#owners + 1] = package.loaded[module]
    end
    for _, owner in ipairs(owners) do
        for name, method in pairs(owner) do
            if rawequal(method, value) then
                return name
            end
        end
    end
end

---The letter by which the manual knows such an object.
local function letter_for(value)
    return core.is_array(value) and "a" or letters[getmetatable(value) or false]
end

---Tests of a passage, from the surest.
local function tests_for(name)
    local group, own = name:gsub("%p", "%%%0"):match "^(.-)%%?%.?([%w%%_]*)$"
    local whole = "`rille%." .. name:gsub("%p", "%%%0") .. "%f[^%w_]"
    local bare, is_group = "[`:.]" .. own .. "%f[^%w_]", "`rille%." .. group
    local method = "`%a:" .. own .. "%f[^%w_]"
    return {
        function(p)
            return p.head:find(whole) or p.text:find("^" .. whole)
        end,
        function(p)
            return group == "" and p.head:find(method)
        end,
        function(p)
            return p.head:find(is_group) and p.head:find(bare)
        end,
        function(p)
            return p.text:find(whole)
        end,
        function(p)
            return (p.head .. p.text):find(is_group) and (p.head .. p.text):find(bare)
        end,
        function(p)
            return p.head:find(bare)
        end,
    }
end

---@param subject any
---@return string
---@return boolean found
function help.about(subject)
    if subject == nil or subject == rille then
        return OVERVIEW .. FOLDER, true
    end
    local letter = letter_for(subject)
    local name = type(subject) == "string" and subject:gsub("^rille%.", ""):gsub("^%a:", "")
        or name_of(subject)
    local tests = letter
            and {
                function(p)
                    return p.head:find("`" .. letter .. ":")
                end,
            }
        or name and name:find "^[%w_.]+$" and tests_for(name)
        or {}
    local passages = read_manual()
    for _, test in ipairs(tests) do
        local texts = {}
        for _, passage in ipairs(passages) do
            if test(passage) and #texts < MOST_PASSAGES then
                local head = passage.head ~= "" and passage.head .. "\n" or ""
                texts[#texts + 1] = head .. wrapped(passage.text .. " (" .. passage.page .. ".md)")
            end
        end
        if texts[1] then
            return (table.concat(texts, "\n"):gsub("`", "")), true
        end
    end
    return "The manual has nothing on " .. tostring(subject) .. "; try help().", false
end

return help
