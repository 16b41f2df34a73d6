-- What every probe builds on. port.rig.mame appends the probes and one call to start().

-- MAME runs the script again after a soft reset.
if started then return end
started = true

local machine = manager.machine
local cpu = machine.devices[":maincpu"]
local schedule, every_frame, at_end, after_end = {}, {}, {}, {}
taps = {} -- global, because a tap is removed as soon as it is garbage

-- MAME only prints a script's error, and still exits with status 0.
local function guarded(action, ...)
  local ok, why = pcall(action, ...)
  if not ok then
    io.stderr:write("script error: ", tostring(why), "\n")
    os.exit(70)
  end
end

local function save(name, bytes)
  local file = assert(io.open(name, "wb"))
  assert(file:write(bytes))
  assert(file:close())
end

local function space(name)
  return cpu.spaces[name] or error("this machine has no address space " .. name)
end

local function field(name)
  for _, port in pairs(machine.ioport.ports) do
    if port.fields[name] then return port.fields[name] end
  end
  error("this machine has no input named " .. name)
end

local function screen()
  for _, first in pairs(machine.screens) do return first end
end

local function at(frame, action)
  schedule[frame] = schedule[frame] or {}
  table.insert(schedule[frame], action)
end

local function each_frame(action) table.insert(every_frame, action) end
local function finally(action) table.insert(at_end, action) end

-- Called at the last frame and at each one after it, until it returns true.
local function afterwards(action) after_end[action] = true end

local function start(last_frame, install)
  local frame = 0
  local function step()
    if frame <= last_frame then
      for _, action in ipairs(every_frame) do action(frame) end
      for _, action in ipairs(schedule[frame] or {}) do action(frame) end
    end
    if frame == last_frame then
      for _, action in ipairs(at_end) do action() end
    end
    if frame >= last_frame then
      for action in pairs(after_end) do
        if action(frame) then after_end[action] = nil end
      end
      if not next(after_end) then
        save("done", "")
        os.exit(0) -- MAME's own shutdown often crashes once a script has run
      end
    end
    frame = frame + 1
  end
  guarded(install)
  guarded(step)
  emu.register_frame_done(function() guarded(step) end)
end
