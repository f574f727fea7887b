-- The time to a prompt, and for `rille test` to run many small files.
local measure = require "measure"
local rille = require "rille"

local FILES, SAMPLE = 1000, 16
local command = measure.command()
local folder = io.popen("mktemp -d"):read()

local function shell(line)
    return measure.process("sh", "-c", ("cd %s && %s >/dev/null"):format(folder, line))
end

local function write(name, text)
    measure.write(folder .. "/" .. name, text)
end

-- The prompt has a terminal, and its time ends as it is shown.
write(
    "prompt.py",
    [[
import os, pty, statistics, subprocess, sys, time
def until_prompt(words):
    near, far = pty.openpty()
    start, seen = time.perf_counter(), b""
    process = subprocess.Popen(words, stdin=far, stdout=far, stderr=far)
    if words[0] == "luajit":
        process.wait()
    while words[0] != "luajit" and not seen.endswith(b"> "):
        seen += os.read(near, 999)
    taken = time.perf_counter() - start
    process.kill(), process.wait(), os.close(near), os.close(far)
    return taken
rounds = [(until_prompt([sys.argv[1] ]), until_prompt(["luajit", "-e", ""])) for _ in range(21)]
print(*map(statistics.median, zip(*rounds)))]]
)
-- A bundle has its luajit beside the command.
local timing = [[PATH="$PATH:%s" XDG_STATE_HOME=%s python3 %s/prompt.py '%s']]
local python = io.popen(timing:format(command:match "^(.*)/", folder, folder, command))
local own, stock = python:read("*n", "*n")
python:close()
measure.row " | rille | Peer | Its time | Ratio"
measure.row(
    "To a prompt (ms) | %.1f | `luajit -e ''` | %.2f | %.1f times as long",
    own * 1e3,
    stock * 1e3,
    own / stock
)

for number = 1, FILES do
    write(
        number .. ".lua",
        ([[
        local x = rille.zeros(rille.f32, 64)
        rille.parallel_for(#x, function(i) x[i] = i * %d + 1 end)
        assert(x[3] == 3 * %d + 1)]]):format(number, number)
    )
    write(
        number .. ".c",
        ([[
        float x[64];
        __attribute__((noinline)) void kernel(void)
        { for (int i = 0; i < 64; i++) x[i] = i * %d + 1; }
        int main(void) { kernel(); return x[3] != 3 * %d + 1; }]]):format(number, number)
    )
end

-- Both sides have as many jobs. A process for each file is timed on a sample if it starts a GPU.
local is_on_gpu = rille.info().gpu.enabled
local jobs = is_on_gpu and 4 or io.popen("nproc"):read "*n"
local count = is_on_gpu and SAMPLE or FILES
local each = is_on_gpu and ("'%s' {}.lua"):format(command)
    or "sh -c 'clang-22 -O2 {}.c -o {} && ./{}'"
own = measure.once(
    shell(
        ("RILLE_CACHE=true RILLE_CACHE_DIR=cache '%s' test --jobs %d *.lua"):format(command, jobs)
    )
)
local peer = measure.once(shell(("seq %d | xargs -P %d -I {} %s"):format(count, jobs, each)))
    * FILES
    / count
measure.row(
    "%d files, %d at once (s) | %.2f | %s | %.1f | %.1f times as fast",
    FILES,
    jobs,
    own,
    is_on_gpu and "A process for each" or "`clang-22 -O2`",
    peer,
    peer / own
)
os.execute("rm -r " .. folder)
