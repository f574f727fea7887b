local support = require "support"

local function run(line)
    local result = support.shell(support.command .. " examples/" .. line)
    assert.equal(0, result.status, result.err)
    support.contains(result.out, "device: " .. support.device)
    return result.out
end

describe("the examples", function()
    it("include saxpy", function()
        support.contains(run "saxpy.lua", "y[3] = 13, and the sum is 19000000")
    end)

    it("include a histogram of normal variates", function()
        local output = run "histogram.lua"
        for bin, share in pairs { ["0.0"] = 19.15, ["-1.0"] = 14.99, ["2.0"] = 1.65 } do
            assert.near(share, tonumber(output:match(" " .. bin:gsub("%p", "%%%0") .. " +([%d.]+)%%")), 0.15)
        end
    end)

    it("include sampling, whose failed search is a fault", function()
        local output = run "sampling.lua"
        support.contains(output, "mean speed: 2.6")
        support.contains(output, "sampling.lua:19: index -1 is out of bounds for 'speeds' (length 4)")
    end)

    it("include bodies whose energy is conserved", function()
        local before, after = run("nbody.lua"):match "energy: (%S+) before, (%S+) after"
        assert.near(-0.9, tonumber(before), 0.05)
        assert.near(tonumber(before), tonumber(after), 1e-3)
    end)

    it("include matrix products", function()
        local output = run "matrix_product.lua"
        support.contains(output, "shared tiles: 0 of 75000 elements are wrong")
        support.contains(output, "tensor cores: 0 of 8192 elements are wrong")
    end)

    local has_cublas = support.device == "cuda" and pcall(require("ffi").load, "cublas")
    local with_cublas = has_cublas and it or pending
    with_cublas("include a call of cuBLAS", function()
        support.contains(run "cublas.lua", "0 of 30000 elements are wrong")
    end)

    it("include a picture of the Mandelbrot set", function()
        support.with_folder("out", function(folder)
            support.contains(run("mandelbrot.lua 600 " .. folder .. "/set.ppm"), "about 1.5")
            local pixels = support.read_file(folder .. "/set.ppm"):match "^P6\n600 500\n255\n(.*)$"
            assert.same({ 600 * 500 * 3, 58, 0 }, { #pixels, pixels:byte(1), pixels:byte(3 * (250 * 600 + 400)) })
        end)
    end)

    it("include a heat problem that converges to its exact answer", function()
        support.with_folder("out", function(folder)
            local output = run("jacobi.lua 65 " .. folder .. "/plate.png")
            support.contains(output, "temperature at the centre: 25.00")
            assert.falsy(output:find "\r")
            assert.equal("IHDR\0\0\0\65\0\0\0\65", support.read_file(folder .. "/plate.png"):sub(13, 24))
        end)
    end)
end)
