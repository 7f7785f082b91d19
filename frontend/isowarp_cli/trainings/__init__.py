"""One module for each kind of model. Its `command` becomes a subcommand of `isowarp train`."""
