"""Each group is a function that takes a Lab and yields rows. Its docstring is its heading."""
