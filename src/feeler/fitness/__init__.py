"""Rating an arm's sense of touch, after Kirschner et al., "Categorizing robots by performance fitness"."""
