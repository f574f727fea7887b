-- from_builder.c, on a context of its own.
local ffi = require "ffi"

ffi.cdef [[
void builder_start(void);
float builder_first_result(bool is_stencil, int number);
bool builder_to_ptx(bool is_stencil, int number, const char *target, bool is_quick);
bool builder_launches(int count);
bool builder_large_launch(int64_t length);
bool builder_on_threads(int threads, int count, const char *target);
]]

local builder = ffi.load(package.searchpath("from_builder", package.cpath))
builder.builder_start()
return builder
