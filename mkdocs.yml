site_name: refq
site_description: The correctness reference for tabular reinforcement learning
strict: true # An example that fails, or a link that leads nowhere, fails the build.
watch: [refq]

exclude_docs: |
  /machinery/
  /examples/
  *.part.md

validation:
  anchors: warn
  unrecognized_links: warn

theme:
  name: material
  font: false # The site makes no outside request.
  icon:
    logo: material/check-decagram
  features: [content.code.copy, navigation.footer, navigation.sections, navigation.top]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      primary: blue grey
      toggle: { icon: material/weather-night, name: Switch to dark mode }
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      primary: blue grey
      toggle: { icon: material/weather-sunny, name: Switch to light mode }
extra:
  generator: false
extra_css: [assets/site.css]

hooks: [docs/machinery/hooks.py]

plugins:
  - search
  - markdown-exec:
      languages: [python, pycon, bash, sh] # docs/machinery/console.py runs console blocks.
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            members_order: source
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false

markdown_extensions:
  - admonition
  - attr_list
  - md_in_html
  - tables
  - toc: { permalink: true }
  - pymdownx.arithmatex: { generic: true, inline_syntax: [dollar], block_syntax: [dollar] }
  - pymdownx.details
  - pymdownx.highlight
  - pymdownx.snippets: { base_path: !relative $config_dir, check_paths: true }
  - pymdownx.superfences
  - pymdownx.tabbed: { alternate_style: true }
