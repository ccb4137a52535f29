# `make docs` builds the manual into build/docs. The site loads nothing from other hosts.
site_name: tallybayes
site_dir: build/docs
strict: true
use_directory_urls: false # So that links work in pages opened from disk.
hooks: [scripts/mkdocs_hooks.py]
watch: [README.md, src]
not_in_nav: /examples/README.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [navigation.tabs, navigation.footer]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default }
    - { media: "(prefers-color-scheme: dark)", scheme: slate }
extra_css: [style.css]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } } # As code hosts do.

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            extensions:
              - scripts/mkdocs_hooks.py:FenceExamples
              - scripts/mkdocs_hooks.py:HideSpecialMethods
            filters: public
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_if_no_docstring: true
            show_root_heading: true
            show_source: false

nav:
  - Home: index.md
  - Guide:
      - guide/first-model.md
      - guide/labelling.md
      - guide/routing.md
      - guide/tables.md
      - guide/mail-and-corpora.md
      - guide/several-labels.md
      - guide/checking.md
      - guide/wrong-labels.md
      - guide/accuracy.md
      - guide/meaning.md
      - guide/updating.md
      - guide/serving.md
      - guide/shipping.md
      - guide/big-data.md
      - guide/python.md
      - guide/migrating.md
  - Reference:
      - reference/command.md
      - reference/api.md
      - Rules by topic:
          - reference/files.md
          - reference/json.md
          - reference/mail.md
          - reference/columns.md
          - reference/dates.md
          - reference/encoders.md
          - reference/labels.md
          - reference/picking.md
          - reference/training.md
          - reference/estimates.md
          - reference/interactions.md
          - reference/predicting.md
          - reference/decisions.md
          - reference/drift.md
          - reference/shards.md
          - reference/writing.md
          - reference/inspecting.md
          - reference/auditing.md
          - reference/updating.md
          - reference/server.md
          - reference/shrinking.md
          - reference/exports.md
          - reference/clusters.md
          - reference/classifier.md
          - reference/sklearn.md
      - reference/fields.md
      - reference/limits.md
      - reference/benchmarks.md
      - reference/glossary.md
  - Internals:
      - internals/architecture.md
      - internals/mathematics.md
      - internals/auto.md
      - internals/interactions.md
      - internals/refining.md
      - internals/shrinking.md
      - internals/format.md
      - internals/contributing.md
