std = "luajit"
max_line_length = 100
files["tests/**/*_spec.lua"].std = "+busted"
-- An expected message reads best on one line.
files["tests"].max_line_length = 125
files["tests/support"].std = "+busted"
