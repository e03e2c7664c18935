"""The pass manager. Each part imports only those below it.

manager       `PassManager`, which puts the rest together
reuse/        keeps results for later runs
execution/    runs a plan
pipelines/    turns text and YAML into a plan
              (here stand `passmgr.transforms` and `passmgr.analyses`)
files         reads and writes modules
plugins/      finds what plugins offer
cache/        the analysis cache
events        what instruments and callers are told
bases         the classes that passes and analyses derive from
options, errors
"""
