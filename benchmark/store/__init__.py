"""The stored formats of runs, perturbations and trained victims."""
