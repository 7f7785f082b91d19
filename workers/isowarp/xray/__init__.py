"""X-ray to CT registration: the renderer, the search, the solvers, and how their result is judged."""
