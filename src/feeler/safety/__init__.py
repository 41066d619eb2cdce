"""How fast an arm may move near people: body limits, human motion, separation and their hybrid."""
