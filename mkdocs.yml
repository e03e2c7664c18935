site_name: passmgr
site_description: LLVM's opt, in Python
site_dir: build/site
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false
hooks: [scripts/site_pages.py]
markdown_extensions:
  - pymdownx.highlight: {noclasses: true}
  - pymdownx.superfences
  - toc: {permalink: true}
validation:
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_source: false
            show_root_toc_entry: false
            merge_init_into_class: true
            show_signature_annotations: true
            show_if_no_docstring: true
            members_order: source
            docstring_options: {warnings: false}
nav:
  - index.md
  - Write a pass: [tutorial.md, cookbook.md, plugins.md, levels.md, prove.md, glossary.md]
  - Run passes: [build.md, command-line.md, pipelines.md, default.md, cache.md, batch.md, seeing.md, debugging.md]
  - The IR: [ir.md, metadata.md, transforms.md, analysis-cache.md, semantics.md, folding.md, values.md, verifier.md]
  - The passes:
      [scalar.md, promotion.md, escape.md, aliased-ssa.md, gvn.md, invariants.md, jump-threading.md, ipo.md, loops.md]
  - Formats: [llvm-format.md, ami.md]
  - The project: [architecture.md, execution.md, contributing.md, performance.md, trust.md]
