"""Running a plan on a module, in this process or in several.

runner                            the module's level: module passes, and one stage after another
function_stage, component_stage   which units a stage runs on, and in what order; `waves` orders components
performer                         does each piece of work in its turn, or replays a recording of it
workers, spawning, pool, child    have other processes record work ahead of its turn
recording, transport              an outcome as plain data, with the IR as text
turns                             the one path that runs a stage on a unit, and returns an `Outcome`
function_turn, component_turn     the passes of one unit, their checks and their rollback; `loop_walk` visits loops
session                           calls a pass
failures, listener, log           what users and instruments are told
"""
