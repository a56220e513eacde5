site_name: boundarylens
site_description: Show and measure a classifier's decision boundaries
site_dir: build/site
strict: true
# So that the pages open from a folder too, and <img> paths mean the same as in the repository.
use_directory_urls: false
hooks: [scripts/site_pages.py]
watch: [README.md, src]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # the theme's own would come from another host
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - tables
  - toc: { permalink: true, toc_depth: 3 }

plugins:
  - search:
      separator: '[\s\-.,:()`]+'
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_section_style: list
            docstring_options: { warn_missing_types: false }
            extensions: [scripts/site_pages.py]
            inherited_members: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false

nav:
  - index.md
  - How to:
      - A PyTorch model: howto-pytorch.md
      - A Hugging Face model: howto-huggingface.md
      - A linear probe: howto-probe.md
      - A quantised ONNX export: howto-onnx.md
      - A tabular model: howto-tabular.md
      - Weak groups: howto-groups.md
      - Wrong labels: howto-labels.md
      - A shortcut in images: howto-shortcut-images.md
      - A shortcut in text: howto-shortcut-text.md
      - New data without labels: howto-drift.md
  - Manual:
      - report.md
      - explore.md
      - diff.md
      - explain.md
      - flips.md
      - diagnosis.md
      - threshold.md
      - cues.md
      - groups.md
      - labels.md
      - leaks.md
      - drift.md
      - maps.md
      - gallery.md
      - models-and-data.md
      - tables.md
      - text.md
      - large-jobs.md
      - training.md
      - studies.md
      - library.md
  - API reference:
      - api-functions.md
      - api-classes.md
      - api-plot.md
  - Background:
      - methods.md
      - study-results.md
      - performance.md
      - causes.md
      - formats.md
      - development.md
      - CHANGELOG.md
