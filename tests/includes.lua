-- Takes grep's list of the includes in src, and checks it against the table in docs/architecture.md.
local allowed = {}
for line in io.lines "docs/architecture.md" do
    local folder, others = line:match "^| `src/(%l+)`[^|]*|([^|]*)|"
    if folder then
        allowed[folder] = { [folder] = true }
        for other in others:gmatch "%l+" do
            allowed[folder][other] = true
        end
    end
end

local count, breaches = 0, 0
for line in io.lines() do
    local folder, included = line:match '^src/(%l+)/.*#include "(%l+)/'
    count = count + 1
    if not (allowed[folder] or {})[included] then
        print(line .. ": docs/architecture.md does not allow this")
        breaches = breaches + 1
    end
end
os.exit(count > 0 and breaches == 0)
