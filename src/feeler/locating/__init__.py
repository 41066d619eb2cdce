"""Where the arm was touched, and how hard."""
