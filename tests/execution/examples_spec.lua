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

    it("include a heat problem that converges to its exact answer", function()
        support.with_folder("out", function(folder)
            local output = run("jacobi.lua 65 " .. folder .. "/plate.ppm")
            support.contains(output, "temperature at the centre: 25.00")
            assert.falsy(output:find "\r")
            local pixels = support.read_file(folder .. "/plate.ppm"):match "^P6\n65 65\n255\n(.*)$"
            assert.same({ 65 * 65 * 3, 255, 0 }, { #pixels, pixels:byte(3), pixels:byte(-1) })
        end)
    end)
end)
