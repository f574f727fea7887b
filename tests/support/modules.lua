-- The modules that tests/modules/ is compiled to.
local assert = require "luassert"
local rille = require "rille"
local support = require "support"

local modules = { folder = support.prefix .. "/tests/programs/modules/" }

-- Gives nil for one that needs the CUDA toolkit, if there was none.
function modules.load(name)
    return support.read_file(modules.folder .. name) and rille.load(modules.folder .. name)
end

-- The line of the source that ends in this comment.
function modules.line(source, mark)
    local text = support.read_file(modules.folder .. source)
    return select(2, text:sub(1, (assert(text:find("// " .. mark .. "\n", 1, true)))):gsub("\n", "")) + 1
end

-- Expects `f`, or the wait after it, to fail at this place with this kind and these words.
function modules.fails(kind, file, line, words, f)
    local _, failure = pcall(function()
        f()
        rille.sync()
    end)
    assert.equal("table", type(failure), tostring(failure))
    assert.same({ kind, file, line }, { failure.kind, failure.file:match "[^/]*$", failure.line }, tostring(failure))
    support.contains(failure.message, words)
    assert.equal(3, rille.reduce("+", 3, function(i) return i end))
    return failure
end

return modules
