plain += ['tree/walks', 'tree/cuts', 'tree/outline']
tuned += ['tree/leafpath']
