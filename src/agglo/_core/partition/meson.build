plain += ['partition/points', 'partition/hartigan', 'partition/medians']
tuned += ['partition/assignment', 'partition/seeding']
