# `make site` builds the manual into site/. It needs no network, to build or to read.
site_name: feeler
site_description: A sense of touch for ordinary robot arms
copyright: feeler is not a certified safety function.
use_directory_urls: false
strict: true
hooks: [docs/hooks.py]
exclude_docs: "*.py\n__pycache__"
not_in_nav: /examples/

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  palette: { primary: blue grey }
  icon: { logo: material/robot-industrial }
  features: [navigation.sections, navigation.footer, content.code.copy]

extra_css: [site.css]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            heading_level: 3
            show_root_heading: true
            show_source: false
            show_bases: false
            show_signature_annotations: true
            separate_signature: true
            signature_crossrefs: true
            merge_init_into_class: true
            inherited_members: true
            members_order: source
            filters: ["!^_"]
            docstring_section_style: list

nav:
  - Start:
      - What feeler does: index.md
      - install.md
      - walkthrough.md
      - changelog.md
  - Design:
      - assess.md
      - separation.md
      - people.md
      - limits.md
      - simulate.md
      - fitness.md
      - fitness-tests.md
      - fitness-bench.md
  - Commission:
      - init.md
      - robots.md
      - logs.md
      - check.md
      - excite.md
      - calibrate.md
      - work.md
  - Run:
      - run.md
      - watch.md
      - ros.md
  - Review:
      - detect.md
      - review.md
      - locate.md
      - beam.md
  - Reference:
      - conventions.md
      - formats.md
      - figures.md
      - method.md
      - papers.md
      - architecture.md
  - Python API:
      - api/feeler.md
      - api/live.md
      - api/safety.md
      - api/fitness.md
      - api/simulation.md
