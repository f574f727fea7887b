-- The methods of streams and events.
local core = require "rille.core"

---@class rille.Stream
---@field run fun(self: rille.Stream, f: function, ...: any): ...
---@field sync fun(self: rille.Stream)
---@field is_done fun(self: rille.Stream): boolean
---@field event fun(self: rille.Stream): rille.Event
---@field follow fun(self: rille.Stream, event: rille.Event)
---@field device fun(self: rille.Stream): integer|"cpu"
---@field handle fun(self: rille.Stream): lightuserdata
core["rille.stream"].__index = {
    run = core.stream_run,
    sync = core.stream_sync,
    is_done = core.stream_is_done,
    event = core.stream_event,
    follow = core.stream_follow,
    device = core.stream_device,
    handle = core.stream_handle,
}

core["rille.stream"].__tostring = function(stream)
    local device = core.stream_device(stream)
    return "stream on " .. (device == "cpu" and "the CPU" or "GPU " .. device)
end

---@class rille.Event
---@field sync fun(self: rille.Event)
---@field is_done fun(self: rille.Event): boolean
---@field since fun(self: rille.Event, earlier: rille.Event): number
core["rille.event"].__index = {
    sync = core.event_sync,
    is_done = core.event_is_done,
    since = core.event_since,
}

core["rille.event"].__tostring = function()
    return "event"
end
