"""The checks that every attack and defense must pass, whether it is built in or a plugin."""
