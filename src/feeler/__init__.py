"""A sense of touch for ordinary robot arms, from joint angles and motor currents."""
