site_name: agglo
docs_dir: ../docs
site_dir: ../site
strict: true
theme: readthedocs
exclude_docs: __pycache__/

validation:
  anchors: warn
  unrecognized_links: warn

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [../src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            # The signatures give the types, and say which arguments there are.
            docstring_options: {warn_missing_types: false}
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false

nav:
  - Overview: index.md
  - install.md
  - migrating.md
  - patch.md
  - Guide:
      - choosing.md
      - number-of-clusters.md
      - tables.md
      - linkage.md
      - metrics.md
      - Documents: documents.md
      - graphs.md
      - trees.md
      - bootstrap.md
      - kmeans.md
      - segment.md
      - segment-example.md
      - segment-new-rows.md
      - segment-method.md
      - plots.md
      - gallery.md
      - expression.md
      - large-data.md
      - max-height.md
      - embeddings.md
      - Dask: dask.md
      - scikit-learn.md
      - command-line.md
  - Reference:
      - api.md
      - scipy-differences.md
      - model-format.md
  - Benchmarks:
      - Method: benchmarks/index.md
      - Linkage: benchmarks/linkage.md
      - Missing values and places: benchmarks/missing.md
      - Sparse rows: benchmarks/sparse.md
      - Graphs: benchmarks/graphs.md
      - One pass: benchmarks/one-pass.md
      - Embeddings: benchmarks/embeddings.md
      - Trees: benchmarks/tree.md
      - Bootstraps: benchmarks/bootstrap.md
      - Partitions: benchmarks/partition.md
      - The choice of k: benchmarks/choosing.md
      - Tables: benchmarks/segment.md
      - Command line: benchmarks/cli.md
  - Project:
      - architecture.md
      - credits.md
      - data/README.md
