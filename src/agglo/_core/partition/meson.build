plain += ['partition/points', 'partition/hartigan', 'partition/medians']
plain += ['partition/diana', 'partition/bisection']
tuned += ['partition/assignment', 'partition/seeding', 'partition/widths']
