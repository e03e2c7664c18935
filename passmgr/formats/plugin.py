"""What this package offers through the plugin hooks."""
