"""`detect` over many log files: in this process, in several, or on a Dask cluster."""
