"""Multi-atlas segmentation: registering contoured scans to a new one, and fusing their structures."""
