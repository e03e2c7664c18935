version: 1
analyses:
  escape: {policy: conservative}
passes:
  - mem2reg
  - fixpoint:
      limit: 4
      passes: [gvn, {jump-threading: {threshold: 6}}, simplifycfg]
  - function: [dce]
  - print: escape
=====
%YAML 1.1
---
passes:  # With aliases.
  - &tidy [dce, "simplifycfg"]
  - jump-threading: &options
      threshold: !!int 3
      cross-loop-headers: yes
  - jump-threading: {<<: *options, threshold: 0x10}
  - *tidy
  - >-
    sroa,dse
=====
{"passes": ["default", {"module": ["verify"]}, {"dce": null}], "analyses": {}}
