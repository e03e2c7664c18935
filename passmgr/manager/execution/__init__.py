"""Running a plan on a module, in this process or in several."""
