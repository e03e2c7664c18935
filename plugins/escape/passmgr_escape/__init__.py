"""Escape analysis and alias queries for passmgr."""
