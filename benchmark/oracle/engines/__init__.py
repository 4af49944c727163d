"""The query engines, each exact for one kind of model."""
