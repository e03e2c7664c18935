"""Finding plugins, and the hooks through which they offer passes, analyses, formats and commands."""
