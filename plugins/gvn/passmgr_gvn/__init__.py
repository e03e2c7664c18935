"""Predicated global value numbering for passmgr."""
