"""The command line. These modules import the rest late, so that --help is quick."""
