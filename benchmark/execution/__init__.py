"""Execution of a grid's jobs: in the calling process, in local worker processes or on a Dask cluster."""
