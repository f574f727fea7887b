-- Bytes as a series of choices. Once they run out, every choice is the first.
local choices = {}

function choices.from(bytes)
    local taken = 0
    local chooser = {}
    function chooser.number(count)
        taken = taken + 1
        return (bytes:byte(taken) or 0) % count
    end
    function chooser.of(list)
        return list[chooser.number(#list) + 1]
    end
    return chooser
end

function choices.seeds()
    local seeds = {}
    math.randomseed(1)
    for number = 1, 200 do
        local bytes = {}
        for position = 1, 4 + number do
            bytes[position] = math.random(0, 255)
        end
        seeds[number] = string.char(unpack(bytes))
    end
    return seeds
end

return choices
