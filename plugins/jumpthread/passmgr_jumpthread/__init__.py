"""Jump threading and value ranges for passmgr."""
