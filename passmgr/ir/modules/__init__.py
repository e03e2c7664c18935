"""Modules, and the edits that reach across one."""
