local rille = require "rille"
local support = require "support"

local contains, fails, quote = support.contains, support.fails, support.quote
local f32 = rille.f32

local function python_in(folder, python, code)
    local result = support.shell(("cd %s && %s -c %s"):format(quote(folder), python, quote(code)))
    assert.equal(0, result.status, result.err)
    return result.out
end

describe("a .npy file", function()
    local python = support.python_with "numpy"
    local with_numpy = python and it or pending

    with_numpy("of each type, order and version is read, and written back as NumPy has it", function()
        support.with_folder("größe", function(folder)
            local cases = [[
import numpy as np
x, cases = np.arange(24).reshape(2, 3, 4), []
for code in "b1 i1 u1 i2 u2 i4 u4 i8 u8 f2 f4 f8 c8 c16".split():
    for order in "<>":
        cases.append((x * (1 + 2j if code[0] == "c" else 5)).astype(order + code))
cases += [np.asfortranarray(cases[20]), np.asfortranarray(cases[23][0]), np.zeros((0, 3)), np.array([2.5])]
for names, align in (("a", "b"), False), (("c", "d"), True):
    inner = np.dtype([("u", "u1"), ("v", ">c8")], align=align)
    cases.append(np.array([(1, (2, 3j)), (4, (5, 6))], np.dtype([(names[0], ">i2"), (names[1], inner)], align=align)))
]]
            local count = tonumber(python_in(folder, python, cases .. [[
for i, case in enumerate(cases):
    with open(f"{i}.npy", "wb") as file:
        np.lib.format.write_array(file, case, (1 + i % 3, 0))
print(len(cases))]]))
            for i = 0, count - 1 do
                rille.load_npy(("%s/%d.npy"):format(folder, i)):save_npy(("%s/back%d.npy"):format(folder, i))
            end
            assert.equal(115, rille.load_npy(folder .. "/28.npy")[1][2][3])
            python_in(folder, python, cases .. [[
for i, case in enumerate(cases):
    back = np.load(f"back{i}.npy")
    assert (back.shape, back.dtype.names, back.tolist()) == (case.shape, case.dtype.names, case.tolist()), i
    assert case.dtype.names or back.dtype == case.dtype.newbyteorder("<"), i]])
        end)
    end)

    it("holds a view, and bf16", function()
        support.with_folder("out", function(folder)
            rille.array(rille.bf16, { { 1, 2 }, { 3, 4.5 } }):transposed():save_npy(folder .. "/a.npy")
            local back = rille.load_npy(folder .. "/a.npy")
            assert.same({ rille.bf16, { { 1, 3 }, { 2, 4.5 } } }, { back:type().element, back:totable() })
        end)
    end)

    it("names what is wrong with it", function()
        support.with_folder("out", function(folder)
            local path = folder .. "/a.npy"
            rille.zeros(f32, 10):save_npy(path)
            local whole = support.read_file(path)
            for bytes, words in pairs {
                [""] = "it is empty",
                [whole:sub(1, 4)] = "cut short in its header",
                [whole:sub(1, 40)] = "cut short in its header",
                [whole:sub(1, -2)] = "it has 39 of 40 bytes of data",
                [whole:gsub("'<f4'", " '|O'")] = "pickled Python objects",
                [whole:gsub("<f4", "<U4")] = "no type like its '<U4'",
                [whole:gsub("%(10,%), }      ", "(1,1,1,10,), }")] = "it has 4 dimensions",
                [whole:gsub("%(10,%), }         ", "(99999999999,), }")] = "40 of 399999999996 bytes",
                [whole:gsub("False", "Fal?e")] = "its header is damaged",
                [whole:gsub("NUMPY\1", "NUMPY\4")] = "version 4.0",
                ["\128\4\149 pickled"] = "it is a pickle",
                [whole:gsub("\n", "\r\n")] = "a change of line ends",
                ["PK\3\4 zipped"] = "it is a .npz archive",
                ["1,2,3\n4,5,6\n"] = "it is not a .npy file",
            } do
                support.write_file(path, bytes)
                fails("argument", words, function()
                    rille.load_npy(path) --!
                end)
            end
            fails("argument", "No such file", function()
                rille.load_npy(path .. "x") --!
            end)
        end)
    end)

    it("stays whole if a write fails, and behind its link if one succeeds", function()
        support.with_folder("out", function(folder)
            support.shell(("cd %s && echo old > a.npy && chmod 600 a.npy && ln -s a.npy link"):format(folder))
            local line = "cd %s; trap '' XFSZ; ulimit -f 8; %s --gpu=off -e 'rille.zeros(rille.u8, 1e5):save_npy \"link\"'"
            contains(support.shell(line:format(folder, support.command)).err, ":1: cannot write link: File too large")
            assert.equal("a.npy\nlink\nold\n", support.shell(("cd %s; ls; cat a.npy"):format(folder)).out)
            rille.zeros(f32, 2):save_npy(folder .. "/link")
            assert.equal("600 136\n", support.shell("stat -c '%a %s' " .. folder .. "/a.npy").out)
        end)
    end)
end)

describe("a picture", function()
    local python = support.python_with "PIL"
    local with_pillow = python and it or pending

    with_pillow("has the map's colours over the finite range, and nothing for a NaN", function()
        support.with_folder("out", function(folder)
            local a = rille.array(f32, { { -1, 0, 1 }, { 0 / 0, math.huge, -math.huge } })
            a:save_png(folder .. "/0.png")
            a:transposed():save_png(folder .. "/1.png", { colormap = { 0xff0000, 0x0000ff }, min = 0 })
            rille.array(rille.bool, { { true, false } }):save_png(folder .. "/2.png", { colormap = "gray" })
            assert.equal(
                "(3, 2) 440154ff 21918cff fde725ff 00000000 fde725ff 440154ff\n"
                    .. "(2, 3) ff0000ff 00000000 ff0000ff 0000ffff 0000ffff ff0000ff\n"
                    .. "(2, 1) ffffffff 000000ff\n",
                python_in(folder, python, [[
from PIL import Image
for i in range(3):
    image = Image.open(f"{i}.png")
    print(image.size, image.convert("RGBA").tobytes().hex(" ", 4))]]))
        end)
    end)

    it("is refused for what is no picture", function()
        fails("argument", "a picture must be an array of rank 2", function()
            rille.zeros(f32, 3):save_png "a.png" --!
        end)
        fails("argument", "colormap must be", function()
            rille.zeros(f32, 3, 3):save_png("a.png", { colormap = "jet" }) --!
        end)
    end)
end)
