"""One module per subcommand, each with its arguments, its handler and a `COMMAND` that pairs them.

The parser imports all of these modules, so a handler imports its dependencies when it is called.
"""
