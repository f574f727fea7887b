-- Reruns benchmarks into docs/performance.md, where each has a block that begins with a comment
-- such as <!-- loops on a GPU -->, and then draws the chart from that page.
local chart = require "chart"
local measure = require "measure"
local rille = require "rille"

local PAGE, CHART = measure.path "../docs/performance.md", measure.path "../docs/speed.svg"

local function machine()
    local gpu = rille.info().gpu
    if gpu.enabled then
        return ("an %s, with CUDA %s"):format(gpu.name, gpu.driver)
    end
    local processors = measure.read "/proc/cpuinfo"
    local vectors = processors:find "avx512f" and "AVX-512" or "AVX2"
    return ("%d cores of an %s, with %s"):format(
        select(2, processors:gsub("processor\t", "")),
        processors:match "model name%s*: ([^\n]*)",
        vectors
    )
end

-- A table's first row is its head.
local function as_markdown(output)
    return (
        ("\n\n" .. output)
            :gsub("\n\n(|[^\n]*)", function(head)
                return ("\n\n%s\n%s"):format(head, (head:gsub("[^|]+", "---")))
            end)
            :match "^%s*(.-)%s*$"
    )
end

-- Each has a process of its own, so that one which fails costs only its own figures.
local function run(name)
    local process = io.popen(
        ("'%s' '%s' %s && echo done"):format(measure.command(), measure.path "run.lua", name)
    )
    local output = process:read "*a"
    process:close()
    io.write(name, ":\n", output)
    return output:match "^(.*)done\n$"
end

-- Gives whether all ran.
return function(names)
    local device, wanted, all_ran = rille.info().gpu.enabled and "a GPU" or "the CPU", {}, true
    for _, name in ipairs(names) do
        wanted[name] = true
    end
    for name in measure.read(PAGE):gmatch("<!%-%- ([%w_]+) on " .. device .. " %-%->") do
        if #names == 0 or wanted[name] then
            local output = run(name)
            all_ran, wanted[name] = all_ran and output ~= nil, nil
            measure.write(
                PAGE,
                (
                    measure.read(PAGE):gsub(
                        "(<!%-%- " .. name .. " on " .. device .. " %-%->).-(<!%-%- end %-%->)",
                        function(start, stop)
                            return output
                                and ("%s\n%s\n\nOn %s.\n%s"):format(
                                    start,
                                    as_markdown(output),
                                    machine(),
                                    stop
                                )
                        end
                    )
                )
            )
        end
    end
    assert(not next(wanted), ("the manual has no block for %s on %s"):format(next(wanted), device))
    measure.write(CHART, chart(measure.read(PAGE)))
    return all_ran
end
