"""What this plugin offers to passmgr."""
