# The names that selene allows in the store's Lua: Lua 5.1's, Redis's, and those of store/prelude and bundling.py.
base: lua51
globals:
  redis: { any: true }
  cjson: { any: true }
  cmsgpack: { any: true }
  KEYS: { any: true }
  ARGV: { any: true }
  only_reads: { any: true }
  call: { any: true }
  call_safely: { any: true }
  rq: { any: true }
  dq: { any: true }
  require_rights: { any: true }
  require_all_rights: { any: true }
  raise: { any: true }
  bad_keys: { any: true }
  types: { any: true }
  note_bad_key: { any: true }
  try: { any: true }
  fits: { any: true }
  refusal: { any: true }
  of_queue: { any: true }
  queues_with: { any: true }
  wake: { any: true }
  NONE: { any: true }
  args: { any: true }
  clock: { any: true }
  second: { any: true }
  now: { any: true }
  exact: { any: true }
  named: { any: true }
  later: { any: true }
  count: { any: true }
  flush: { any: true }
  at_end: { any: true }
  struct.unpack:
    any: true
