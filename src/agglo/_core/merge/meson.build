plain += [
  'merge/space', 'merge/chain', 'merge/generic', 'merge/assemble', 'merge/twins',
  'merge/history', 'merge/clusters', 'merge/shelves', 'merge/index', 'merge/geometry',
  'merge/boruvka', 'merge/screen', 'merge/lists', 'merge/repeats', 'merge/onesided',
  'merge/ledger',
]
tuned += [
  'merge/rows', 'merge/square', 'merge/prim', 'merge/members', 'merge/kdtree',
  'merge/rough', 'merge/agreement', 'merge/sparse',
]
