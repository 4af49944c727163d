"""Infrastructure that is independent of graphs: errors, hashing, files, progress, hardware and seeding."""
