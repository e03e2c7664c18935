"""Keeps the results of work for later runs: `--cache`. docs/cache.md explains the scheme.

keeper         finds the entry that fits a piece of work, or does the work and stores one
entries        an outcome as a template, which fits a module that numbers things differently
questions      what a pass read, as questions that can be put to another module
descriptions   IR with its numbers taken out, and digests of what they stand for
shifts         line numbers among the arguments of calls, which an entry can follow
fingerprints   digests of the pipeline and of the code that runs it
store          the database
"""
