-- Reading lines from a terminal, through libedit: editing, history and completion.
local ffi = require "ffi"

ffi.cdef [[
char *readline(const char *prompt);
int add_history(const char *line);
int read_history(const char *path);
int write_history(const char *path);
void stifle_history(int most);
int rl_insert_text(const char *text);
int rl_initialize(void);
char **rl_completion_matches(const char *text, char *(*next)(const char *, int));
char **(*rl_attempted_completion_function)(const char *, int, int);
int rl_attempted_completion_over, rl_completion_append_character;
const char *rl_basic_word_break_characters, *rl_completer_word_break_characters, *rl_readline_name;
char *rille_strdup(const char *) asm("strdup");
void rille_free(void *) asm("free");
int rille_mkdir(const char *, unsigned) asm("mkdir");
]]

local libedit = ffi.load "libedit.so.2" ---@type any

local editor = {}

local MOST_LINES, BREAKS, NAME = 1000, " \t\n\"'`@$><=;|&{}()[]+-*/%^#,~", "rille"
local history ---@type string?

local function history_path()
    local state, home = os.getenv "XDG_STATE_HOME" or "", os.getenv "HOME"
    local folder = state:find "^/" and state .. "/rille/" or home and home .. "/.local/state/rille/"
    local path = ""
    for part in (folder or ""):gmatch "[^/]*/" do
        path = path .. part
        ffi.C.rille_mkdir(path, tonumber("700", 8))
    end
    return folder and folder .. "history"
end

---@param complete fun(text: string): string[]
function editor.open(complete)
    local matches = {}
    local next_match = ffi.cast("char *(*)(const char *, int)", function(_, position)
        return matches[position + 1] and ffi.C.rille_strdup(matches[position + 1])
    end)
    libedit.rl_attempted_completion_function = function(text)
        libedit.rl_attempted_completion_over, libedit.rl_completion_append_character = 1, 0
        -- A tab with no word before it is an indent, as in pasted code.
        local is_listed, list = pcall(complete, ffi.string(text))
        matches = text[0] == 0 and { "    " } or is_listed and list or {}
        return libedit.rl_completion_matches(text, next_match)
    end
    libedit.rl_basic_word_break_characters, libedit.rl_completer_word_break_characters =
        BREAKS, BREAKS
    libedit.rl_readline_name = NAME
    os.setlocale("", "ctype")
    libedit.rl_initialize()
    libedit.stifle_history(MOST_LINES)
    history = history_path()
    if history then
        libedit.read_history(history)
    end
end

---@param prompt string
---@return string?
function editor.read(prompt)
    local typed = libedit.readline(prompt)
    local line = typed ~= nil and ffi.string(typed) or nil
    ffi.C.rille_free(typed)
    if line and line:find "%S" then
        libedit.add_history(line)
        if history then
            libedit.write_history(history)
        end
    end
    return line
end

-- readline calls back, which compiled code may not do.
jit.off(editor.read)

return editor
