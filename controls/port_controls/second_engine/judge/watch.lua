-- Chooses each round's fighters, and logs every tick of the fights.
-- play.py defines `game` (addresses), `rounds` and `regions` above this.

local bus, log, last_tick = space("program"), assert(io.open(output, "wb")), -1
local SHOW, FIGHT = 2, 4
local LINE = "<" .. string.rep("i8", 192)

local function picture_hash()
  local pixels, hash = screen():pixels(), 0
  for start = 1, #pixels, 1536 do
    local line = {string.unpack(LINE, pixels, start)}
    for k = 1, 192 do hash = (hash ~ line[k] ~ (hash >> 29)) * 0x100000001b3 end
  end
  return hash
end

each_frame(function()
  local mode, tick, number = bus:read_u16(game.mode), bus:read_u16(game.tick), bus:read_u16(game.round)
  local round = rounds[number + 1]
  if not round then return end
  if mode == SHOW then
    bus:write_u8(game.id1, round.first)
    bus:write_u8(game.id2, round.second)
  elseif mode == FIGHT and tick ~= last_tick and tick > 0 then
    last_tick = tick
    -- The first pictures still show the round before.
    local pictured = tick > 3 and tick % round.picture_every == 0
    log:write(string.pack("<I2I2i8", number, tick, pictured and picture_hash() or 0))
    for _, region in ipairs(regions) do log:write(bus:read_range(region[1], region[2] - 1, 8)) end
  end
end)

finally(function() assert(log:close()) end)
