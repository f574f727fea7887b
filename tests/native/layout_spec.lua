-- Sizes, alignments and offsets, against gcc and nvcc.
local ffi = require "ffi"
local rille = require "rille"
local support = require "support"

local half_names = { gcc = { "_Float16", "uint16_t" }, nvcc = { "__half", "__nv_bfloat16" } }

local function assertions(compiler)
    local names = {
        bool = "bool", i8 = "int8_t", u16 = "uint16_t", i32 = "int32_t", u64 = "uint64_t", f32 = "float",
        f64 = "double", f16 = half_names[compiler][1], bf16 = half_names[compiler][2],
        c64 = "float _Complex", c128 = "double _Complex",
    }
    local lines = {}
    local function expect(expression, value)
        lines[#lines + 1] = ("static_assert(%s == %d, %q);"):format(expression, value, expression)
    end
    for name, in_c in pairs(names) do
        local T = rille[name]
        local Inner = rille.struct { { "a", rille.i8 }, { "b", T }, { "c", rille.i16 } }
        local Outer = rille.struct { { "a", T }, { "b", Inner }, { "c", rille.ptr(T) } }
        local text = "typedef struct { int8_t a; T b; int16_t c; } Inner@; typedef struct { T a; Inner@ b; T *c; } Outer@;"
        lines[#lines + 1] = text:gsub("T", in_c):gsub("@", name)
        for type_in_c, S in pairs { [in_c] = T, ["Inner" .. name] = Inner, ["Outer" .. name] = Outer } do
            assert.same({ S.size, S.alignment }, { ffi.sizeof(S.ctype), ffi.alignof(S.ctype) })
            expect("sizeof(" .. type_in_c .. ")", S.size)
            expect("alignof(" .. type_in_c .. ")", S.alignment)
            for _, field in ipairs(S.fields or {}) do
                assert.equal(field.offset, ffi.offsetof(S.ctype, field.name))
                expect(("offsetof(%s, %s)"):format(type_in_c, field.name), field.offset)
            end
        end
    end
    -- CUDA's own complex types are aligned more strictly, so they match in arrays alone.
    local in_cuda = { [rille.c64] = "cuComplex float", [rille.c128] = "cuDoubleComplex double" }
    for T, others in pairs(compiler == "nvcc" and in_cuda or {}) do
        local struct, part = others:match "(%S+) (%S+)"
        expect("sizeof(" .. struct .. ")", T.size)
        expect("offsetof(" .. struct .. ", y)", T.size / 2)
        expect("sizeof(cuda::std::complex<" .. part .. ">)", T.size)
    end
    return table.concat(lines, "\n")
end

local function check(compiler, file, headers, options)
    support.with_folder("layout", function(folder)
        local source = ("assert.h stdalign.h stdbool.h stddef.h stdint.h " .. headers):gsub("%S+ ?", function(header)
            return "#include <" .. header:gsub(" ", "") .. ">\n"
        end)
        support.write_file(folder .. "/" .. file, source .. assertions(compiler))
        local result = support.shell(("cd %s && %s %s %s"):format(support.quote(folder), compiler, options, file))
        assert.equal(0, result.status, result.err)
    end)
end

describe("a type's layout", function()
    it("is gcc's", function() check("gcc", "layout.c", "", "-fsyntax-only") end)

    local with_nvcc = support.shell("command -v nvcc").status == 0 and it or pending
    with_nvcc("is nvcc's, for old targets and new", function()
        check("nvcc", "layout.cu", "cuComplex.h cuda/std/complex cuda_bf16.h cuda_fp16.h",
            "-fatbin -gencode arch=compute_75,code=compute_75 -gencode arch=compute_120,code=compute_120")
    end)
end)
