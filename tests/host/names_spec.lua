-- Whatever a file, function, array or message is called, it stays text in all that rille writes.
local rille = require "rille"
local support = require "support"

local quote, shell, i32 = support.quote, support.shell, rille.i32
local NAME = "a\"b\\c'd%s%n*/]]>&<\r\nINJECTED {}\n.entry x\1\255größe"
local python = support.python_with "json"

local function has_no_injected_line(text)
    assert.is_nil(text:find "[\r\n]INJECTED", text)
    return text
end

local source = [[
    local rille, name = ...
    local things = { [name] = rille.zeros(rille.i32, 1) }
    local helpers = { [name] = function(i) assert(i < 9, name) return things[name][i] end }
    local built = rille.builder.func(name, rille.fn(rille.i32, { rille.i32 }), function(b, x)
        b:at(name, 3)
        return 6 / x
    end, { names = { name } })
    return function(i) things[name][0] = helpers[name](i) + built(1) print(name) end]]

local function named_body() return assert(load(source, "@" .. NAME))(rille, NAME) end

-- Runs the code from a file in a folder of that name, and gives the result and the file "out".
local function run_in_folder(words, code)
    local result, written
    support.with_folder(NAME:gsub("/", ""), function(folder)
        support.write_file(folder .. "/main.lua", ("local NAME = %q\n"):format(NAME) .. code)
        local line = ("cd %s && RILLE_GPU=off %s %s %s"):format(
            quote(folder),
            support.command,
            words,
            quote(folder .. "/main.lua")
        )
        result, written = shell(line), support.read_file(folder .. "/out")
    end)
    return result, written
end

local function python_says(code, input)
    local path = os.tmpname()
    support.write_file(path, input)
    local result = shell(("%s -c %s <%s"):format(python, quote("import sys, json, xml.dom.minidom as X\n" .. code), path))
    os.remove(path)
    return result.out .. result.err
end

local FAULT = [[
local things = { [NAME] = rille.zeros(rille.i32, 1) }
rille.reduce("+", 2, function(i) return things[NAME][i] end)]]

describe("a name with quotes, line ends and stray bytes", function()
    it("stays in the strings and comments of every stage", function()
        for _, stage in ipairs { "types", "ir", "optimized", "ptx", "assembly" } do
            has_no_injected_line(rille.show(stage, 1, named_body()))
        end
    end)

    it("leaves IR that LLVM reads, and PTX that has one kernel and assembles", function()
        local kernel = rille.kernel(named_body())
        rille.load_ir(kernel:ir({ target = "sm_80" }, i32))
        local ptx = has_no_injected_line(kernel:ptx({ target = "sm_80" }, i32))
        assert.equal(1, #rille.load_ir(ptx):symbols())
        if shell("command -v ptxas").status ~= 0 then pending "ptxas is not on the PATH" end
        for _, text in ipairs { ptx, rille.show("ptx", 1, named_body(), { target = "sm_80" }) } do
            local path = os.tmpname()
            support.write_file(path, text)
            local result = shell(("ptxas -arch sm_80 -lineinfo %s -o %s"):format(path, path))
            os.remove(path)
            assert.same({ 0, "" }, { result.status, result.err })
        end
    end)

    it("comes back whole in a fault", function()
        local _, failure = pcall(
            rille.reduce,
            "+",
            1,
            assert(load("local name = ... return function() error(name) end", "@" .. NAME))(NAME)
        )
        assert.same({ NAME, NAME }, { failure.file, failure.message:sub(1, #NAME) })
    end)

    it("cannot be that of an export, or of a field", function()
        local add = rille.func(function() return 1 end, rille.fn(i32, {}))
        support.fails("argument", "C does not allow that name", function()
            rille.export("/nonexistent/x.h", { [NAME] = add }) --!
        end)
        support.fails("argument", "name", function()
            rille.struct { { NAME, i32 } } --!
        end)
    end)

    it("takes one line of a trace or a profile", function()
        support.contains(
            has_no_injected_line(run_in_folder("--trace", "pcall(function() " .. FAULT .. " end)").err),
            "launch on cpu"
        )
        support.contains(
            has_no_injected_line(run_in_folder("--profile=out", "pcall(function() " .. FAULT .. " end)").err),
            "main.lua:5"
        )
    end)

    it("is a string in JSON and in XML", function()
        if not python then pending "there is no Python" end
        local wanted = "print('INJECTED {}\\n.entry' in text and 'größe' in text)"
        local failure = run_in_folder("--errors=json", FAULT).err
        assert.equal("True\n", python_says("text = json.load(sys.stdin)['message']\n" .. wanted, failure))
        local _, trace = run_in_folder("--profile=out", FAULT)
        assert.equal(
            "True\n",
            python_says("text = json.load(sys.stdin)['traceEvents'][-1]['args']['line']\n" .. wanted, trace)
        )
        local result, junit = run_in_folder("test --junit out", FAULT)
        has_no_injected_line(result.out)
        assert.equal(
            "True\n",
            python_says(
                "text = X.parse(sys.stdin).getElementsByTagName('testcase')[0].getAttribute('name')\n" .. wanted,
                junit
            )
        )
    end)
end)
