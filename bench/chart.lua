-- The README's chart of headline ratios, as SVG, from the tables of docs/performance.md.
-- Each bar has its words, its block, a pattern for its row, and the head of its column. A ratio of
-- times, with rille's first, is turned over.
local bars = {
    {
        "saxpy to a first result, against NVRTC",
        "first_result on a GPU",
        "saxpy | Lua",
        "rille / NVRTC",
    },
    {
        "Twelve kernels to a first result, against NVRTC",
        "compiles on a GPU",
        "Geometric",
        "NVRTC / rille",
    },
    {
        "Twelve kernels to quick PTX, against NVRTC",
        "to_ptx on the CPU",
        "Geometric",
        "NVRTC / quick",
    },
    {
        "A launch from Lua, against cuLaunchKernel from C",
        "launch_cost on a GPU",
        "`parallel_for`, 3",
        "rille / C",
    },
    { "Loops on a GPU, against nvcc -O3", "loops on a GPU", "Geometric", "nvcc / rille" },
    {
        "Explicit kernels on a GPU, against nvcc -O3",
        "kernels on a GPU",
        "Geometric",
        "nvcc / rille",
    },
    {
        "Loops on the CPU, against clang and OpenMP",
        "cpu_loops on the CPU",
        "Geometric",
        "clang / rille",
    },
    {
        "Host functions, against clang -O3",
        "host_programs on the CPU",
        "Geometric",
        "clang / rille",
    },
}

local LEFT, WIDTH, STEP, TOP = 340, 300, 26, 34

local function cells_of(row)
    local cells = {}
    for cell in row:gmatch "|([^|]*)%f[|]" do
        cells[#cells + 1] = cell:match "^%s*(.-)%s*$"
    end
    return cells
end

-- Nil if it has not been measured.
local function ratio_in(page, block, row, column)
    local text = assert(page:match("<!%-%- " .. block .. " %-%->(.-)<!%-%- end"), block)
    for position, head in ipairs(cells_of(text:match "|[^\n]*" or "")) do
        if head == column then
            local ratio = tonumber(cells_of(text:match("| " .. row .. "[^\n]*"))[position])
            return column:find "^rille" and 1 / ratio or ratio
        end
    end
end

return function(page)
    local shown, most, parts = {}, 1, {}
    for _, bar in ipairs(bars) do
        local ratio = ratio_in(page, unpack(bar, 2))
        shown[#shown + 1], most = ratio and { bar[1], ratio }, math.max(most, ratio or 0)
    end
    local function add(format, ...)
        parts[#parts + 1] = format:format(...)
    end
    local height, even = TOP + STEP * #shown + 6, LEFT + WIDTH / most
    add(
        '<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" '
            .. 'font-family="sans-serif" font-size="13">',
        LEFT + WIDTH + 50,
        height
    )
    add '<rect width="100%%" height="100%%" fill="white"/>'
    add('<text x="%d" y="20" font-weight="bold">How many times as fast as its peer</text>', LEFT)
    for position, bar in ipairs(shown) do
        local top, length = TOP + STEP * (position - 1), WIDTH * bar[2] / most
        add('<text x="%d" y="%d" text-anchor="end">%s</text>', LEFT - 8, top + 14, bar[1])
        add('<rect x="%d" y="%d" width="%.0f" height="18" fill="#3b6ea5"/>', LEFT, top, length)
        add(
            '<text x="%.0f" y="%d">%.1f</text>',
            math.max(LEFT + length, even) + 6,
            top + 14,
            bar[2]
        )
    end
    add(
        '<path d="M%.0f %d V%d" stroke="black" stroke-dasharray="3"/>\n</svg>\n',
        even,
        TOP - 4,
        height - 6
    )
    return table.concat(parts, "\n")
end
