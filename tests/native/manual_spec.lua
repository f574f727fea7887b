-- Runs the samples of each page in order, in one folder, against an installed rille. One whose first
-- line names a file is saved under that name. Other pieces of C follow each other in one function.
local support = require "support"

local quote = support.quote

local PROGRAM = [[
#include <lauxlib.h>
#include <lualib.h>
#include <rille_lua.h>
#include <stdio.h>
int cuLaunchKernel(void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                   void *, void **, void **);
int main(void)
{
%s
    return error && !error->where;
}
]]

describe("the manual's samples", function()
    local prefix, root

    setup(function()
        prefix, root = support.shell("mktemp -d").out:sub(1, -2), support.shell("pwd").out:sub(1, -2)
        assert.equal(0, support.shell(("cmake --install %s --prefix %s"):format(quote(support.prefix), prefix)).status)
    end)
    teardown(function() support.shell("rm -r " .. prefix) end)

    local function run(folder, line)
        return support.shell(([[set -e; cd %s; export PATH=%s/bin:$PATH PKG_CONFIG_PATH=%s/lib/pkgconfig
            export LD_LIBRARY_PATH=%s/lib RILLE_GPU=off OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
            export OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_btl=self,vader OMPI_MCA_oob_tcp_if_include=lo
            export %s
            %s
        ]]):format(folder, prefix, prefix, prefix, support.MAY_LEAK, line))
    end

    local function run_lua(folder, name, code)
        local result, is_expected = run(folder, "rille " .. name), false
        for words in code:gmatch "%-%-> ([^\n]*)" do
            support.contains(result.out .. result.err, words)
            is_expected = is_expected or result.err:find(words, 1, true)
        end
        assert(result.status == 0 or is_expected, result.err)
    end

    local function run_c(folder, code)
        support.write_file(folder .. "/pieces.c", PROGRAM:format(code))
        local line = "cc -Werror pieces.c %s/libcuda.so.1 $(pkg-config --cflags --libs rille-lua luajit)"
            .. "; LD_LIBRARY_PATH=$LD_LIBRARY_PATH:%s; ./a.out; RILLE_GPU=on ./a.out"
        local result = run(folder, line:format(quote(support.driver_folder), quote(support.driver_folder)))
        assert.equal(0, result.status, result.err)
    end

    for page in support.shell("ls README.md docs/*.md").out:gmatch "%S+" do
        local text = support.read_file(page)
        local test = text:find "```%a" and it or function() end
        test("run in " .. page, function()
            support.with_folder("page", function(folder)
                support.shell(("ln -s %s/examples %s"):format(quote(root), folder))
                local pieces = ""
                for language, code in text:gmatch "```(%a*)\n(.-)```" do
                    local name = code:match "^[-/]+ ([%w_]+%.%a+)\n" or language == "lua" and "demo.lua"
                    if name then
                        support.write_file(folder .. "/" .. name, code)
                    end
                    if language == "lua" then
                        run_lua(folder, name, code)
                    elseif language == "c" and not name then
                        pieces = pieces .. code
                    elseif language == "sh" and not code:find "scripts/test" then -- which is running this
                        local result = run(folder, code)
                        assert.equal(0, result.status, result.out .. result.err)
                    end
                end
                if pieces ~= "" then
                    run_c(folder, pieces)
                end
            end)
        end)

        it("link only to what is there, from " .. page, function()
            for path, anchor in text:gsub("```.-```", ""):gsub("`[^`\n]*`", ""):gmatch "%]%(([^:#)]*)#?([^:)]*)%)" do
                local target = path == "" and text or assert(support.read_file(page:match "^(.-)[^/]*$" .. path) or
                    support.shell("ls " .. page:match "^(.-)[^/]*$" .. path).out:match ".+", path)
                local is_there = anchor == ""
                for heading in target:gmatch "#+ ([^\n]*)" do
                    is_there = is_there or heading:lower():gsub("[^%w %-]", ""):gsub(" ", "-") == anchor
                end
                assert.is_true(is_there, path .. "#" .. anchor)
            end
        end)
    end
end)
