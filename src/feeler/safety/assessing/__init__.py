"""`feeler assess`: every contact that a cell permits with no tracker, and what follows from them."""
