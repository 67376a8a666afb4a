plain += ['partition/points', 'partition/hartigan', 'partition/medians']
plain += ['partition/diana', 'partition/bisection']
tuned += ['partition/assignment', 'partition/costs', 'partition/seeding']
tuned += ['partition/widths']
