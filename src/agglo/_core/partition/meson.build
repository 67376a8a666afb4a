plain += []
tuned += []
