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
  - Worked examples:
      - scipy-script.md
      - expression.md
      - documents.md
      - images.md
      - segment-example.md
  - Building a tree:
      - choosing.md
      - linkage.md
      - metrics.md
      - tables.md
      - large-data.md
      - sparse.md
      - graphs.md
      - max-height.md
      - embeddings.md
  - Using a tree:
      - trees.md
      - number-of-clusters.md
      - bootstrap.md
      - plots.md
      - gallery.md
  - k-means and segments:
      - kmeans.md
      - segment.md
      - segment-new-rows.md
      - segment-method.md
      - model-format.md
  - Interfaces:
      - api.md
      - command-line.md
      - scikit-learn.md
      - dask.md
      - patch.md
      - scipy-differences.md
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
      - Estimators and patch: benchmarks/interfaces.md
  - Project:
      - architecture.md
      - credits.md
      - data/README.md
