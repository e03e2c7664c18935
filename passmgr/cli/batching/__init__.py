"""The parts of `passmgr batch`. Only the main process touches the two folders; workers get bytes and return bytes."""
