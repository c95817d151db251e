-- Argo CD loads no string library.
local status, conditions = obj.status or {}, {}
if status.observedGeneration ~= obj.metadata.generation then
  return {status = "Progressing", message = "The operator has not seen this spec yet."}
end
for _, condition in ipairs(status.conditions or {}) do
  conditions[condition.type] = condition
end
local ready = conditions.Ready or {message = "The operator has not reported yet."}
local health = "Progressing"
if conditions.Stalled and conditions.Stalled.status == "True" then
  health = "Degraded"
elseif ready.reason == "Suspended" then
  health = "Suspended"
elseif ready.status == "True" then
  health = "Healthy"
end
return {status = health, message = ready.message}
