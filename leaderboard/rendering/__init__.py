"""Output formats for tables and plots: terminal text, Markdown, LaTeX, HTML and SVG."""
