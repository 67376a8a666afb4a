project(
  'agglo', 'c', 'cython',
  version: '1.0.0',
  meson_version: '>=1.4',
  default_options: ['buildtype=release', 'c_std=gnu11'],
)

py = import('python').find_installation(pure: false)

install_subdir(
  'src/agglo',
  install_dir: py.get_install_dir(),
  exclude_directories: ['_core'],
  install_tag: 'python-runtime',
)
subdir('src/agglo/_core')
