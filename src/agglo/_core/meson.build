cc = meson.get_compiler('c')
fs = import('fs')
if cc.get_argument_syntax() != 'gcc'
  error('agglo needs GCC or Clang, for vector types and atomics. See docs/install.md.')
endif

# `plain` modules are compiled once, and `tuned` ones once for each instruction set.
# Each has a stub, and a name of its own.
plain = [
  'distance/source', 'distance/subset',
  'divisive/diana',
  'kmeans/points', 'kmeans/starts',
  'linkage/assemble', 'linkage/generic', 'linkage/lance_williams', 'linkage/nn_chain', 'linkage/space',
  'linkage/contraction/doubts', 'linkage/contraction/rounds',
  'linkage/close/close_clusters',
  'linkage/forests',
  'linkage/approximate/candidate_graph', 'linkage/approximate/subtrees',
  'linkage/graph/edge_contraction', 'linkage/graph/edge_list', 'linkage/graph/spanning_forest',
  'linkage/mst/boruvka',
  'linkage/sparse/mean_distances',
  'linkage/vector/centroids', 'linkage/vector/duplicates', 'linkage/vector/index',
  'linkage/vector/equal_rows', 'linkage/vector/inexact_space',
  'linkage/vector/scipy_ties', 'linkage/vector/work',
  'linkage/vector/tie_replay', 'linkage/vector/vector_space',
  'linkage/vector/knn/candidate_lists', 'linkage/vector/knn/brute_force',
  'runtime/buffers', 'runtime/cpu', 'runtime/threads',
  'structures/ragged',
  'table/separation', 'table/table_sums',
  'tree/common_pairs', 'tree/hybrid_cut',
  'tree/cuts', 'tree/outline', 'tree/ultrametric', 'tree/walks',
]
tuned = [
  'distance/from_rows', 'distance/from_sparse', 'distance/precomputed', 'distance/scan',
  'distance/from_incomplete', 'distance/paired',
  'distance/resampled_columns',
  'divisive/bisecting',
  'kmeans/costs', 'kmeans/kmeans_plus_plus', 'kmeans/lloyd', 'kmeans/medians',
  'kmeans/directions', 'kmeans/sparse_labels',
  'linkage/matrix/agreement', 'linkage/matrix/lazy_rows', 'linkage/matrix/square',
  'linkage/contraction/neighbours', 'linkage/contraction/reduce',
  'linkage/mst/filtered_prim', 'linkage/mst/prim',
  'linkage/graph/constrained_ward',
  'linkage/sparse/sparse_space',
  'linkage/close/close_pairs',
  'linkage/approximate/buckets', 'linkage/approximate/greedy',
  'linkage/vector/cluster_matrix', 'linkage/vector/members',
  'linkage/vector/kdtree/kd_tree',
  'linkage/vector/knn/int16_bounds',
  'scores/silhouette',
  'table/dense_algebra', 'table/table_geometry',
  'tree/leafpath',
]

packages = []
foreach module : plain + tuned
  folder = 'agglo/_core'
  foreach part : fs.parent(module).split('/')
    folder = folder / part
    if folder not in packages
      packages += folder
      py.install_sources(
        meson.project_source_root() / 'src' / folder / '__init__.py', subdir: folder,
      )
    endif
  endforeach
endforeach
py.install_sources('__init__.py', subdir: 'agglo/_core')

levels = {'baseline': []}
# GCC 11 and Clang 12 introduced these names. On Windows, GCC does not align the
# stack for AVX (its bug 54412).
if (host_machine.cpu_family() == 'x86_64'
    and cc.has_argument('-march=x86-64-v3')
    and [host_machine.system(), cc.get_id()] != ['windows', 'gcc'])
  levels += {
    'v3': ['-march=x86-64-v3'],
    'v4': ['-march=x86-64-v4', '-mprefer-vector-width=512'],
  }
endif

# Contracting a * b + c would round differently on each CPU, and change ties.
c_args = ['-fno-math-errno', '-fno-trapping-math', '-ffp-contract=off']
c_args += cc.get_supported_arguments('-Wno-psabi')
common = {'c_args': c_args, 'install': true, 'limited_api': '3.11'}
if host_machine.system() == 'windows'
  # MinGW-w64 keeps sched_yield and clock_gettime in a library that Python lacks.
  common += {'link_args': ['-static', '-lwinpthread']}
endif

# One copy of the memoryview machinery serves every module.
utility = custom_target(
  output: '_cyutility.c',
  command: [build_py, '-m', 'cython', '-3', '--generate-shared=@OUTPUT@'],
)
py.extension_module('_cyutility', utility, subdir: 'agglo/_core', kwargs: common)

sources = []
c_names = []
foreach module : plain + tuned
  sources += module + '.pyx'
  c_names += fs.name(module) + '.c'
endforeach
c_files = custom_target(
  'kernels in C',
  input: sources,
  output: c_names,
  depfile: 'kernels.d',
  command: [
    build_py, files('translate.py'), '@DEPFILE@', get_option('boundscheck').to_string(),
    '@INPUT@',
  ],
)

position = 0
foreach module : plain + tuned
  name = fs.name(module)
  folder = fs.parent('agglo/_core' / module)
  py.install_sources(module + '.pyi', subdir: folder)
  builds = {}
  foreach level, flags : levels
    if module in tuned and level in get_option('instruction_sets')
      # Python looks for an entry point that is named after the file.
      builds += {f'@name@_@level@': flags + [f'-DPyInit_@name@=PyInit_@name@_@level@']}
    endif
  endforeach
  foreach build, flags : module in tuned ? builds : {name: []}
    py.extension_module(
      build, c_files[position], subdir: folder, kwargs: common + {'c_args': c_args + flags},
    )
  endforeach
  position += 1
endforeach
