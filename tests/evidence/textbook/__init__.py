"""Every library feature, from its definition. A function has its feature's name and takes the input table.

Its other arguments are the feature's parameters. Their defaults are what the test configures, and differ from the
library's so that a formula that ignores one fails.
"""
