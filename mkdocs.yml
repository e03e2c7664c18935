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
