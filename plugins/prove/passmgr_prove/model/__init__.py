"""What LangRef says that a function does, as formulas."""
