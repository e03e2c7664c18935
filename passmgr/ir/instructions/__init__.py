"""A class for each opcode, and the debug records that stand between instructions."""
