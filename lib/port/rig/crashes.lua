-- Watches a CPS-2 game for a crash or a freeze. Taps cost no emulated time, unlike the debugger.
-- port.rig.crashes sets `patience`, and reads the line that `report` makes.

local RAM, VECTORS_END, VBLANK = 0xff0000, 0x80, 26
local bus, opcodes = space("program"), space("decrypted_opcodes")
local rom_end = machine.memory.regions[":maincpu"].size
local pc, sp, sr = cpu.state["CURPC"], cpu.state["SP"], cpu.state["SR"]
local now, fault, own_taps = 0, nil, {}

local function tap(where, kind, first, last, action)
  local one = where["install_" .. kind .. "_tap"](where, first, last, output, action)
  own_taps[#own_taps + 1] = one
  return one
end
taps[output] = own_taps

local function here() return pc.value & 0xffffff end

local function in_ram(address) return address & 0xffffff >= RAM end

-- The moment of a fault. `skip` is the size of an exception's own stack frame.
local function moment(kind, detail, place, skip)
  local top = (sp.value & 0xffffff) + skip
  local stack = in_ram(top) and bus:read_range(top, math.min(top + 95, 0xffffff), 8) or ""
  return {kind = kind, detail = detail, frame = now, place = place, accessed = -1, stack = stack}
end

-- Exceptions.

-- A ROM test reads the vectors too, so one counts only if its handler runs next.
local handlers, asked, unreturned, returns, watched_returns = {}, nil, nil, {}, {}
local interrupts = 0

local function await_return(place)
  if place & 1 == 1 or place + 11 > 0xffffff or watched_returns[place] then return end
  watched_returns[place] = true
  tap(opcodes, "read", place + 2, place + 11, function(address)
    if unreturned and unreturned.place == place and address == here() then
      returns[unreturned.detail], unreturned = true, nil
    end
  end)
end

local function entered(address)
  if fault or not asked or handlers[asked.vector] ~= address or asked.sp ~= sp.value then return end
  local vector, place = asked.vector, asked.place
  asked = nil
  local taken = moment("exception", vector, place, vector <= 3 and 14 or 6)
  if vector <= 3 and in_ram(sp.value) then
    taken.accessed = bus:read_u32((sp.value & 0xffffff) + 2) & 0xffffff
  end
  if vector <= 4 then fault = taken else unreturned = unreturned or taken end
end

-- A trap with a handler of its own is a system call, and need not return.
for vector = 2, 47 do
  local handler = bus:read_u32(4 * vector) & 0xffffff
  local stray = handler == handlers[3] or handler == handlers[4] or handler < VECTORS_END
  if vector <= 11 or (vector >= 32 and stray) then handlers[vector] = handler end
end
local tapped = {}
for _, handler in pairs(handlers) do
  if handler & 1 == 0 and handler >= VECTORS_END and not tapped[handler] then
    tapped[handler] = tap(opcodes, "read", handler, handler + 1, entered)
  end
end
tap(bus, "read", 8, 0xbf, function(address)
  local vector = address // 4
  if address % 4 ~= 0 or fault then return end
  if vector == VBLANK then interrupts = interrupts + 1 end
  asked = nil
  if handlers[vector] and not returns[vector] then
    asked = {vector = vector, place = here(), sp = sp.value}
    if vector > 4 and handlers[vector] >= VECTORS_END then await_return(here()) end
  end
end)

-- Code where there is none.

tap(opcodes, "read", 0, VECTORS_END - 1, function(address)
  local powering_on = now == 1 and address < 8
  if fault or powering_on or address ~= here() then return end
  entered(address)
  fault = fault or unreturned or moment("vectors", 0, address, 0)
end)

-- An enlarged board has code up here. Where it has none, every word reads the same.
local slide
tap(opcodes, "read", rom_end, 0xffffff, function(address, word)
  if fault then return end
  if slide and address == slide.next and word == slide.word and word ~= 0x4e71 then
    slide.next = address + 2
    if address >= slide.place + 32 then fault = slide end
  elseif address == here() and (word == 0 or word == 0xffff) then
    slide = moment("outside", 0, address, 0)
    slide.next, slide.word = address + 2, word
  end
end)

-- Resets.

-- A game may start again once while it boots, and on leaving its service menu.
local entry, started_at, boots, serviced = opcodes:read_u32(4) & 0xffffff, 0, 0, false
if entry & 1 == 0 then
  tap(opcodes, "read", entry, entry + 1, function(address)
    entered(address)
    if fault or address ~= here() then return end
    if now > started_at + 2 and not serviced then
      boots = boots + 1
      if interrupts > 0 or boots > 1 then fault = unreturned or moment("reset", 0, entry, 0) end
    end
    started_at = now
  end)
end

-- Freezes.

-- Two pictures in turn are no change: a stuck game may go on swapping its object banks.
local function changes(look)
  local track = {count = 0, frame = 0}
  function track.step()
    local seen = look()
    if track.last and seen ~= track.last and seen ~= track.before then
      track.count, track.frame = track.count + 1, now
    end
    track.last, track.before = seen, track.last
  end
  return track
end

local latched = machine.devices[":"].items["0/m_cps2_buffered_obj"]
local picture = changes(function() return (screen():pixels()) end)
local sprites = changes(function()
  return latched and emu.item(latched):read_block(0, 0x2000) or ""
end)

-- Does the code outside the interrupts still write? A tap on RAM is slow, so most frames go without.
local main, listening = {count = 0, frame = 0}, false
local writes = tap(bus, "write", RAM, 0xffffff, function()
  if main.frame ~= now and interrupts > 0 and sr.value & 0x700 < 0x200 then
    main.count, main.frame = main.count + 1, now
  end
end)
writes:remove()
local function listen(wanted)
  if wanted ~= listening then
    if wanted then writes:reinstall() else writes:remove() end
    listening = wanted
  end
end

local system = machine.ioport.ports[":IN2"]
local function step(frame)
  now = frame + 1
  if fault then
    for _, one in ipairs(own_taps) do one:remove() end
    own_taps = {}
  elseif frame > 0 then
    picture.step()
    sprites.step()
    serviced = serviced or (system and system:read() & 2 == 0)
    if unreturned and frame > unreturned.frame + 60 then fault = unreturned end
    listen(main.count < 3 and frame % 4 == 0)
  end
end
each_frame(step)

-- Every button in turn, each for four frames, in case the game only waits for a player.
local function press_buttons()
  tap(bus, "read", 0x804000, 0x804021, function(address, word)
    local bit = now // 8 % 16
    local pressed = now % 8 < 4 and 1 << bit or 0
    return word & ~(address == 0x804020 and pressed & 0x3300 or pressed)
  end)
end

local function is_flat(pixels) return pixels == pixels:sub(1, 4):rep(#pixels // 4) end

local wait
local function shows_life(frame)
  local working = main.frame > wait.start
  local stopped = main.count >= 3 and not working
  if sprites.frame > wait.start + 2 or (picture.frame > wait.start + 2 and not stopped) then
    return true
  end
  -- Of a program that never animated, it is enough that it goes on computing.
  if picture.count >= 10 or stopped or interrupts == wait.interrupts or frame % 8 ~= 0 then
    return false
  end
  local ram, before = bus:read_range(RAM, 0xffffff, 8), wait.ram
  wait.ram = ram
  return before and ram ~= before and (working or not is_flat(picture.last))
end

local function follows_a_call(address)
  if address & 1 == 1 or address < VECTORS_END or address >= rom_end then return false end
  local six, four, two = string.unpack(">I2I2I2", opcodes:read_range(address - 6, address - 1, 8))
  local jsr = six == 0x4eb9 or (four >= 0x4ea8 and four <= 0x4ebb) or two & 0xfff8 == 0x4e90
  return jsr or four == 0x6100 or two >> 8 == 0x61
end

local function report()
  local words = {}
  if fault then
    words = {fault.kind, fault.detail, fault.frame, fault.place, fault.accessed}
    for at = 1, #fault.stack - 3, 2 do
      local long = string.unpack(">I4", fault.stack, at)
      if follows_a_call(long) then words[#words + 1] = long end
    end
  end
  save(output, table.concat(words, " "))
  return true
end

-- After the last frame, the run goes on until the game shows that it is alive.
afterwards(function(frame)
  if wait then step(frame) else wait = {start = now - 1, interrupts = interrupts} end
  if fault then return report() end
  listen(main.frame <= wait.start)
  if not unreturned and shows_life(frame) then return report() end
  if frame == wait.start + 60 then press_buttons() end
  if frame < wait.start + patience then return false end
  fault = moment("frozen", 0, here(), 0)
  fault.frame = math.max((picture.frame > wait.start and sprites.frame or picture.frame) - 1, 0)
  return report()
end)
