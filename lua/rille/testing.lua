-- Checks for test suites. Each raises an error that says what differed; see docs/testing.md.
local arrays = require "rille.array"
local core = require "rille.core"
local errors = require "rille.error"
local library = require "rille.library"
local rille = require "rille"

local testing = {}

local MOST_SHOWN, SKIPPED = 5, 77

---Its kind is "test", and its line the caller's.
local function fail(message, ...)
    errors.raise("test", message:format(...))
end

---@param ... string the names that it may have
local function check_options(options, ...)
    local unknown = next((library.split_options(options, ...)))
    if unknown ~= nil then
        library.refuse("there is no option %s here", errors.show(unknown))
    end
end

---Ends the process as `rille test` and CTest expect of a test that is skipped.
---@param reason string
function testing.skip(reason)
    rille.sync()
    print(reason)
    os.exit(SKIPPED)
end

---The CPU, and the GPU if the gate says yes.
---@return ("cpu"|"cuda")[]
function testing.devices()
    core.current_device() -- which fails if a GPU is required and is not there
    return { "cpu", rille.info().gpu.enabled and "cuda" or nil }
end

local streams = {}

---Calls `f` with the device's name, and with that device as the default. It waits, for any fault.
---@param device "cpu"|"cuda"
---@param f function
function testing.on_device(device, f)
    if device ~= "cpu" and device ~= "cuda" then
        library.refuse('a device is "cpu" or "cuda", not %s', errors.show(device))
    end
    streams[device] = streams[device]
        or rille.stream(device == "cpu" and "cpu" or rille.info().gpu.number or 0)
    -- After an error, a fault must not be left for the next test.
    local succeeded, failure = pcall(core.stream_run, streams[device], f, device)
    local has_no_fault, fault = pcall(core.stream_sync, streams[device])
    if not (succeeded and has_no_fault) then
        error(succeeded and fault or failure, 0)
    end
end

---@param f function
function testing.on_each_device(f)
    for _, device in ipairs(testing.devices()) do
        testing.on_device(device, f)
    end
end

---Calls `f`, which must launch on the GPU, and not on the CPU.
---@param f function
function testing.ran_on_gpu(f, ...)
    local before = rille.stats().launches
    f(...)
    rille.sync()
    local after = rille.stats().launches
    if after.cpu > before.cpu or after.cuda == before.cuda then
        local message = "%d launches ran on the GPU, and %d on the CPU; %s"
        fail(message, after.cuda - before.cuda, after.cpu - before.cpu, rille.info().gpu.reason)
    end
end

---Calls `f` and waits. That must raise an error of this kind, with these words, and at this line.
---@param expected {kind: string?, words: string?, line: integer?, file: string?}
---@param f function
---@return rille.Error
function testing.fails(expected, f, ...)
    check_options(expected, "kind", "words", "line", "file")
    rille.sync()
    local succeeded, failure = pcall(function(...)
        f(...)
        rille.sync()
    end, ...)
    if succeeded then
        fail "it did not fail"
    elseif type(failure) ~= "table" or not failure.kind then
        fail("it failed, but not with an error of rille's: %s", tostring(failure))
    end
    ---@cast failure any
    for name, wanted in pairs(expected) do
        local is_words = name == "words"
        if
            is_words and not failure.message:find(wanted, 1, true)
            or not is_words and failure[name] ~= wanted
        then
            fail(
                "the error's %s should be '%s', but it is: %s (%s)",
                name,
                wanted,
                tostring(failure),
                failure.kind
            )
        end
    end
    return failure
end

local floats = { f16 = { 10, -14 }, bf16 = { 7, -126 }, f32 = { 23, -126 }, f64 = { 52, -1022 } }
floats.c64, floats.c128 = floats.f32, floats.f64

---How many floats lie below this one's size, in two parts so that neither rounds.
local function place_among(format, number)
    local size = math.abs(number)
    local exponent = math.max(size > 0 and select(2, math.frexp(size)) - 1 or -math.huge, format[2])
    local sign = number < 0 and -1 or 1
    return sign * (exponent - format[2]), sign * math.ldexp(size, format[1] - exponent)
end

local function ulps_between(format, a, b)
    if a == b or a ~= a and b ~= b then
        return 0
    elseif not format or not (math.abs(a) < math.huge and math.abs(b) < math.huge) then
        return math.huge
    end
    local a_binade, a_steps = place_among(format, a)
    local b_binade, b_steps = place_among(format, b)
    return math.abs((a_binade - b_binade) * 2 ^ format[1] + (a_steps - b_steps))
end

---@param T rille.Type
local function distance(T, a, b)
    if T.name:find "^c%d" then
        return math.max(
            ulps_between(floats[T.name], a.re, b.re),
            ulps_between(floats[T.name], a.im, b.im)
        )
    elseif not T.fields then
        return ulps_between(floats[T.name], a, b)
    end
    local most = 0
    for _, field in ipairs(T.fields) do
        most = math.max(most, distance(field.type, a[field.name], b[field.name]))
    end
    return most
end

local function on_host(array)
    local copy = streams.host:run(rille.empty, array:type().element, array:shape())
    return copy:copy(array):reshape(select(2, arrays.shape_of(array)))
end

---For real numbers, the expected ones before they are converted.
---@param T rille.Type
local function as_doubles(expected, T)
    if T.fields or T.name:find "^c%d" or T == rille.bool then
        return nil
    end
    local is_array = core.is_array(expected)
    return on_host(
        is_array and expected:convert(rille.f64)
            or streams.host:run(rille.array, rille.f64, expected)
    )
end

---A float may round, but nothing may be cut short, wrap or overflow.
---@param T rille.Type
local function is_spoilt(T, converted, given)
    if floats[T.name] then
        return math.abs(converted) == math.huge and converted ~= given
    end
    return tonumber(converted) ~= given
end

local function indices_of(position, shape)
    local text = ""
    for axis = #shape, 1, -1 do
        text, position =
            ("[%d]"):format(position % shape[axis]) .. text, math.floor(position / shape[axis])
    end
    return text
end

---The arrays must have one shape, and each pair of elements be at most `ulps` floats apart: by
---default 0. A NaN equals a NaN. Expected floats are first rounded to the type of `actual`.
---@param actual rille.Array
---@param expected rille.Array|table
---@param ulps? number
function testing.close(actual, expected, ulps)
    local T, show = core.array_type(actual).element, require("rille.pretty").exactly
    local shape, count = arrays.shape_of(actual)
    streams.host = streams.host or rille.stream "cpu"
    if type(ulps or 0) ~= "number" or ulps ~= ulps then
        library.refuse("ulps must be a number, not %s", errors.show(ulps))
    end
    local given = as_doubles(expected, T)
    if not core.is_array(expected) then
        expected = streams.host:run(rille.array, T, expected)
    end
    ---@cast expected rille.Array
    local own, other = table.concat(shape, " x "), table.concat({ expected:shape() }, " x ")
    if own ~= other then
        fail("the array is %s, but should be %s", own, other)
    end
    local a, b, lines, wrong = on_host(actual), on_host(expected:convert(T)), {}, 0
    for i = 0, count - 1 do
        local wanted = given and is_spoilt(T, b[i], given[i]) and given[i]
        local gap = wanted and math.huge or distance(T, a[i], b[i])
        wrong = wrong + (gap > (ulps or 0) and 1 or 0)
        if gap > (ulps or 0) and wrong <= MOST_SHOWN then
            local how_far = gap < math.huge and (", by %.0f ulps"):format(gap) or ""
            lines[wrong] = ("\n\t%s is %s, not %s%s"):format(
                indices_of(i, shape),
                show(a[i], T),
                wanted or show(b[i], T),
                how_far
            )
        end
    end
    if wrong > 0 then
        fail("%d of %d elements differ:%s", wrong, count, table.concat(lines))
    end
end

---For each index below `count`, `f` must give in a kernel what it gives in LuaJIT's interpreter.
---@param f fun(i: integer): any
---@param options? {type: rille.Type?, ulps: number?} by default f64, and bit for bit
function testing.agrees(count, f, options)
    check_options(options, "type", "ulps")
    local T, ulps = options and options.type or rille.f64, options and options.ulps
    local actual, expected = rille.zeros(T, count), {}
    jit.off(f, true)
    for i = 1, count do
        expected[i] = f(i - 1)
    end
    rille.parallel_for(count, function(i)
        actual[i] = f(i)
    end)
    testing.close(actual, expected, ulps)
    for i = 1, T == rille.f64 and not ulps and count or 0 do
        if
            type(expected[i]) == "number"
            and expected[i] == 0
            and 1 / actual[i - 1] ~= 1 / expected[i]
        then
            fail("[%d] is %s, not %s", i - 1, actual[i - 1], expected[i])
        end
    end
end

---For busted: gives an `it` whose test runs on each device, and is pending for a missing GPU.
---@param it function
---@param pending function
---@return fun(name: string, body: function)
function testing.each_device_it(it, pending)
    return function(name, body)
        for position, device in ipairs { "cpu", "cuda" } do
            local register = testing.devices()[position] and it or pending
            register(name .. " #" .. device, function()
                testing.on_device(device, body)
            end)
        end
    end
end

return testing
