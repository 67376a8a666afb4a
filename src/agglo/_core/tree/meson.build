plain += ['tree/walks', 'tree/cuts']
tuned += []
