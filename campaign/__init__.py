"""The differential campaign: random inputs in search of passmgr's own faults. See docs/trust.md."""
