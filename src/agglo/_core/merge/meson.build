plain += ['merge/space', 'merge/chain', 'merge/generic', 'merge/assemble']
tuned += ['merge/rows', 'merge/prim']
