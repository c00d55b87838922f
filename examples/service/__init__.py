"""The parts of the orders service that have nothing to do with its routes."""
