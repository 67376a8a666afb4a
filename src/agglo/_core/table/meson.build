plain += ['table/table_sums']
tuned += ['table/table_geometry']
