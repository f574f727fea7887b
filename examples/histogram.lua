-- A histogram of normal variates. Many iterations add to one bin, so rille makes that atomic.
local rille = require "rille"

local samples, bins, seed = 2000000, 16, 1
local counts = rille.zeros(rille.i32, bins)

rille.parallel_for(samples, function(i)
    local bin = math.floor(2 * rille.random_normal(seed, i)) + bins / 2
    if bin >= 0 and bin < bins then
        counts[bin] = counts[bin] + 1
    end
end)

print(("device: %s"):format(rille.info().device))
for bin = 0, bins - 1 do
    local share = counts[bin] / samples
    print(("%5.1f %5.1f%% %s"):format((bin - bins / 2) / 2, 100 * share, ("#"):rep(300 * share)))
end
