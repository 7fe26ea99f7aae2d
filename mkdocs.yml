site_name: bayes-ood
strict: true
# The pages then also open from the folder. The search needs a server.
use_directory_urls: false
exclude_docs: |
  site_hooks.py
  copy_verdicts.py
  weave.py
  __pycache__/
validation: {omitted_files: warn, absolute_links: warn, unrecognized_links: warn, anchors: warn}
theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy, search.highlight]
extra_css: [site.css]
hooks: [docs/site_hooks.py]
plugins:
  # Words also end at the signs of a command, so that fig3 is found in experiment=fig3.
  - search: {separator: '[\s\-=/,:`"()\[\]]+|\.(?!\d)'}
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            # GPyTorch's kernels inherit their parameters.
            docstring_options: {warn_unknown_params: false}
            docstring_section_style: list
            heading_level: 3
            merge_init_into_class: true
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            filters: ["!^_"]
markdown_extensions:
  - pymdownx.arithmatex: {generic: true}
  # An asterisk in a docstring's equation is no emphasis.
  - pymdownx.betterem: {smart_enable: all}
  - pymdownx.superfences
  - toc: {permalink: true}
nav:
  - Overview: index.md
  - Tutorials:
      - The gap between two rings: tutorials/rings.md
      - Your own module: tutorials/module.md
      - A monitor for a table: tutorials/table.md
      - A detector for texts: tutorials/texts.md
  - What we found:
      - verdicts.md
      - reproduction.md
      - studies.md
  - Guides:
      - Your own table: your-data.md
      - pictures-and-texts.md
      - your-prior.md
      - your-network.md
      - Your own parts: your-kernel.md
      - privacy.md
      - python.md
      - sweeps.md
  - Reference:
      - configuration.md
      - methods.md
      - detector.md
      - api.md
      - performance.md
      - contributing.md
      - CHANGELOG.md
