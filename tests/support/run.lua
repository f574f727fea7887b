-- Runs busted inside the rille command. With RILLE_GPU=on and no GPU it exits with 77, for skipped.
local rille = require "rille"

if os.getenv "RILLE_GPU" == "on" and not rille.info().gpu.enabled then
    print("skipped: " .. rille.info().gpu.reason)
    os.exit(77)
end

package.path = arg[0]:gsub("run%.lua$", "?.lua;") .. package.path
require "support"
-- Insulation would unload and reload modules, and the FFI cannot be loaded twice.
table.insert(arg, "--no-auto-insulate")
local passed, failure = pcall(require "busted.runner", { standalone = false, output = "plainTerminal" })
if failure then
    print(failure)
end
os.exit(passed)
