"""Atlas libraries, their validation, and segmentation with them."""
