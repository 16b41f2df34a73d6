-- Logs each distinct sprite and scroll tile that MAME's CPS-2 video code is handed.
-- port.rig.drawn sets `first`, and `long_marker` for a board on which Y bit 15 is a tile bit.

local index = machine.devices[":"].items["0/m_cps2_buffered_obj"]
local shares = machine.memory.shares
local a, b = shares[":cps_a_regs"], shares[":cps_b_regs"]
if not (index and a and b) then error("this MAME does not show its CPS-2 video state") end
local latched, bus = emu.item(index), space("program")
local log, known, last = {}, {}, {}

-- Layer 0 is the sprites. Each record is a frame, a layer and four words.
local function note(frame, layer, x, y, code, attributes)
  log[#log + 1] = string.pack("<I4I4I2I2I2I2", frame, layer, x, y, code, attributes)
end

-- The bank at 0x708000 is the one being built. MAME draws from its own copy of the other.
local function sprites(frame)
  local list = latched:read_block(0, 0x2000)
  for at = 1, #list, 8 do
    local x, y, code, attributes = string.unpack("=I2I2I2I2", list, at)
    if attributes >= 0xff00 then return end
    if y >= 0x8000 and (not long_marker or (x == 0x8000 and y == 0x8000)) then return end
    local key = (x & 0x0400) << 48 | (y & 0xf000) << 32 | code << 16 | attributes
    if x >= 0x2000 and not known[key] then -- priority 0 is never drawn
      known[key] = true
      note(frame, 0, x, y, code, attributes)
    end
  end
end

local function scroll(frame, layer)
  local video, size = a:read_u16(0x22), 4 << layer
  if b:read_u16(0x26) >> layer & 1 == 0 or (layer > 1 and video >> layer & 1 == 0) then return end
  local base = 0x900000 + (a:read_u16(2 * layer) << 8 & 0x3c000)
  local x, y = a:read_u16(8 + 4 * layer) + 64, a:read_u16(10 + 4 * layer) + 16
  local left, right, top, bottom = x // size, (x + 383) // size, y // size, (y + 223) // size
  if layer == 2 and video & 1 == 1 then left, right = 0, 63 end -- each row has its own offset
  local map = bus:read_range(base, base + 0x3fff, 8)
  local view = string.pack("I2I2I2I2", left, right, top, bottom) .. map
  if view == last[layer] then return end
  last[layer] = view
  local run = 256 // size
  for row = top, bottom do
    local start = row % run + 64 * run * (row % 64 // run)
    for column = left, right do
      local code = string.unpack(">I2", map, 4 * (start + run * (column % 64)) + 1)
      local key = -(layer << 16 | code)
      if not known[key] then
        known[key] = true
        note(frame, layer, 0, 0, code, 0)
      end
    end
  end
end

each_frame(function(frame)
  if frame < first then return end
  sprites(frame)
  for layer = 1, 3 do scroll(frame, layer) end
end)
finally(function() save(output, table.concat(log)) end)
