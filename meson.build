project(
  'agglo', 'c',
  version: '1.1.0',
  meson_version: '>=1.4',
  default_options: ['buildtype=release', 'c_std=gnu11'],
)

py = import('python').find_installation(pure: false)
# The Python that runs the build's scripts. In a cross build, it is not the target's.
build_py = meson.is_cross_build() ? find_program('python', native: true) : py

# install_subdir takes no patterns, so name each cache and hidden file to leave out.
find_litter = '''
import pathlib, sys
for pattern in ("__pycache__", ".*"):
    for path in pathlib.Path(sys.argv[1]).rglob(pattern):
        print(path.relative_to(sys.argv[1]))
'''
litter = run_command(
  build_py, '-c', find_litter, meson.project_source_root() / 'src/agglo', check: true,
).stdout().splitlines()

install_subdir(
  'src/agglo',
  install_dir: py.get_install_dir(),
  exclude_directories: ['_core'] + litter,
  exclude_files: litter,
  install_tag: 'python-runtime',
)
subdir('src/agglo/_core')
