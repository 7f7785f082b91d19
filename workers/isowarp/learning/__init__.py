"""What all learned models share: the training loop, its curves and its checkpoints."""
