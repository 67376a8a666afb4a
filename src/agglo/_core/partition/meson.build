plain += ['partition/points', 'partition/hartigan', 'partition/medians']
plain += ['partition/diana']
tuned += ['partition/assignment', 'partition/costs', 'partition/seeding']
tuned += ['partition/widths', 'partition/bisection']
