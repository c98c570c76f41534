"""A season's archive to partitioned Parquet: resumable, here or on a Dask cluster."""
