"""The interfaces that attacks, defenses, targets and data sets implement, and the objects that they receive."""
