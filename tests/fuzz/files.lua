-- The files of one run of the fuzzer.
local files = { folder = os.getenv "RILLE_TEST_FOLDER" .. "/" }

function files.read(path)
    local file = assert(io.open(path, "rb"))
    local bytes = file:read "*a"
    file:close()
    return bytes
end

function files.write(name, bytes)
    local file = assert(io.open(files.folder .. name, "wb"))
    file:write(bytes)
    file:close()
    return files.folder .. name
end

return files
