version: 1
analyses:
  escape: {policy: conservative}
passes:
  - mem2reg
  - fixpoint:
      limit: 010
      passes: [gvn, {jump-threading: {threshold: 0x10}}, simplifycfg]
  - function: [dce]
  - print: domtree
