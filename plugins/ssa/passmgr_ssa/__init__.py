"""SSA construction and aliased memory SSA for passmgr."""
