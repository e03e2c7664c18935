"""What needs no module: types, values, constants, attributes, and how LLVM spells names."""
