"""The built-in defenses, one method per module. The registry discovers every module in this directory."""
