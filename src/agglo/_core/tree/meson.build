plain += ['tree/walks', 'tree/cuts', 'tree/outline', 'tree/ultrametric']
tuned += ['tree/leafpath']
