"""Built-in attacks. The registry discovers each attack class that a module under this directory defines."""
