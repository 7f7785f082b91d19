"""X-ray images, and locating a CT from them."""
