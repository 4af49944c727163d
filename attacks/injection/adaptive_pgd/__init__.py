"""The `adaptive-pgd` attack: a white-box injection through the whole victim, defense included."""
