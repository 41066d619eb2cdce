"""Self-contained HTML reports; the only package that plots."""
