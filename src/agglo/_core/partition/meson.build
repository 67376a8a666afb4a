plain += ['partition/points', 'partition/hartigan', 'partition/diana']
tuned += ['partition/assignment', 'partition/costs', 'partition/seeding']
tuned += ['partition/medians', 'partition/widths', 'partition/bisection']
