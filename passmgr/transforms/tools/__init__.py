"""Edits that any pass may use. `passmgr.transforms` exports them."""
