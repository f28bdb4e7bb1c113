site_name: flashmmd
site_description: Fast kernel two-sample tests with exact p-values
strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
use_directory_urls: false # The built pages then open without a server.

theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]

markdown_extensions:
  - pymdownx.superfences
  - toc: { permalink: true }

plugins:
  - search
  - mkdocstrings:
      custom_templates: docs/templates
      handlers:
        python:
          paths: [python]
          options:
            allow_inspection: false # Reading the source needs no build, and none of the adapters' hosts.
            docstring_style: numpy
            docstring_section_style: list
            heading_level: 3
            line_length: 88
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_labels: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

nav:
  - Tutorial: index.md
  - Guides:
      - drift.md
      - generative.md
      - simulation.md
      - groups.md
      - large.md
      - integrations.md
  - Reference:
      - api.md
      - command.md
      - tables.md
      - verdicts.md
      - choosing.md
      - methods.md
      - limits.md
      - gpu.md
      - install.md
      - performance.md
      - calibration.md
      - development.md
  - troubleshooting.md
