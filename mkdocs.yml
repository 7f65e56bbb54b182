site_name: refq
site_description: The correctness reference for tabular reinforcement learning
strict: true # An example that fails, or a link that leads nowhere, fails the build.
watch: [refq]

nav:
  - index.md
  - tutorial.md
  - faults.md
  - glossary.md
  - Derivations:
      - derivations/bellman.md
      - derivations/line.md
      - derivations/convergence.md
      - derivations/sarsa.md
      - derivations/discount.md
      - derivations/truncation.md
      - derivations/returns.md
      - derivations/traces.md
      - derivations/planning.md
      - derivations/reinforce.md
      - derivations/scale.md
  - Algorithms:
      - algorithms/value-iteration.md
      - algorithms/policy-iteration.md
      - algorithms/q-learning.md
      - algorithms/sarsa.md
      - algorithms/expected-sarsa.md
      - algorithms/double-q.md
      - algorithms/td.md
      - algorithms/monte-carlo.md
      - algorithms/n-step-sarsa.md
      - algorithms/sarsa-lambda.md
      - algorithms/q-lambda.md
      - algorithms/dyna-q.md
      - algorithms/reinforce.md
  - How to:
      - how-to/ci.md
      - how-to/grade.md
      - how-to/notebook.md
      - how-to/port.md
      - how-to/logs.md
      - how-to/solvers.md
      - how-to/compare.md
      - how-to/algorithm.md
      - how-to/properties.md
  - Reference:
      - reference/checker.md
      - reference/parts.md
      - reference/running.md
      - reference/outcome.md
      - reference/models.md
      - reference/environments.md
      - reference/oracle.md
      - reference/symbolic.md
      - reference/learners.md
      - reference/examples.md
      - reference/protocol.md
      - reference/vectors.md
      - reference/cli.md
      - reference/api.md
      - reference/limits.md
  - The project:
      - architecture.md
      - benchmarks.md
      - derivations/tests.md # Written by docs/machinery/citations.py.

exclude_docs: |
  /machinery/
  /examples/
  *.part.md

validation:
  omitted_files: warn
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
            docstring_section_style: list
            extensions: [griffe_sphinx] # Reads `#:` comments.
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            line_length: 80
            members_order: source
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

markdown_extensions:
  - admonition
  - attr_list
  - def_list
  - md_in_html
  - tables
  - toc: { permalink: true }
  - pymdownx.arithmatex: { generic: true, inline_syntax: [dollar], block_syntax: [dollar] }
  - pymdownx.details
  - pymdownx.highlight: { linenums_style: pymdownx-inline } # A number is part of its line.
  - pymdownx.snippets: { base_path: !relative $config_dir, check_paths: true }
  - pymdownx.superfences
  - pymdownx.tabbed: { alternate_style: true }
