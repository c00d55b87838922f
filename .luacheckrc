std = "luajit"
files["src/store/redis"] = {std = "lua51", read_globals = {"KEYS", "ARGV", "redis", "struct"}}
files["bench"] = {globals = {"wrk", "init", "request", "response", "done", "setup", "built"}}
