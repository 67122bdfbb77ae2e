"""Video files, cameras and network streams, through PyAV."""
