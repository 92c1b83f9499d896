site_name: isoforest
site_description: Find the strange rows in your data, and why.
exclude_docs: "*.py"
validation:
  anchors: warn

nav:
  - Getting started: index.md
  - Checking data:
      - Tables: tables.md
      - Series: series.md
      - A daily file: daily.md
      - Logs: windows.md
      - Verdicts: verdicts.md
      - Command line: command-line.md
      - Files: files.md
      - Columns: columns.md
      - Plots and the report: plots.md
  - Detectors:
      - Choosing a detector: detectors.md
      - AutoDetector: auto.md
      - Isolation Forest: forest.md
      - Forest proximity: proximity.md
  - Production and scale:
      - Scoring services: production.md
      - The model file: model-file.md
      - Streams: streaming.md
      - Spark and Flink: clusters.md
      - Platforms: platforms.md
  - Speed:
      - Performance: performance.md
      - How the kernel works: kernel.md
      - Profiling: profiling.md
  - API reference: reference.md

theme:
  font: false
  features: [content.code.copy, navigation.sections]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            allow_inspection: false
            docstring_style: numpy
            docstring_options: { warnings: false }
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            merge_init_into_class: true
            show_root_full_path: false
            show_root_heading: true
            show_source: false
