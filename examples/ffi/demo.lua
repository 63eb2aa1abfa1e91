-- luajit demo.lua
local ffi = require("ffi")

ffi.cdef(io.popen("fastact-config --cdef"):read("*a"))
local lib = ffi.load(io.popen("fastact-config --library"):read("*l"))

local n = 6
local x = ffi.new("float[?]", n, { -6, -1, -0.5, 0, 1, 3 })
local grad = ffi.new("float[?]", n, { 1, 1, 1, 2, 2, 2 })
local out = ffi.new("float[?]", n)

local function show(name, status)
  if status ~= lib.FASTACT_OK then
    error(name .. ": " .. ffi.string(lib.fastact_status_string(status)))
  end
  io.write(name)
  for i = 0, n - 1 do io.write(string.format(" %.9g", out[i])) end
  io.write("\n")
end

show("gelu", lib.fastact_gelu_f32(x, out, n))
show("elu_backward", lib.fastact_elu_backward_f32(grad, x, out, n, 1.0))
show("softmax", lib.fastact_softmax_f32(x, out, 2, 3, 1, 1.0)) -- two rows of three
