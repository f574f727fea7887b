rockspec_format = "3.0"
package = "rille"
version = "dev-1"
source = { url = "." } -- it is built from a checkout, by `luarocks make`
description = { summary = "An embeddable, Lua-scriptable JIT back end for GPUs", license = "MIT" }
supported_platforms = { "linux" }
dependencies = { "lua == 5.1" }
build = {
    type = "cmake",
    variables = {
        CMAKE_BUILD_TYPE = "Release",
        RILLE_WERROR = "OFF",
        ROCK_BINDIR = "$(BINDIR)",
        ROCK_LIBDIR = "$(LIBDIR)",
        ROCK_LUADIR = "$(LUADIR)",
    },
}
