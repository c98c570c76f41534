"""What passes between a gateway and the base, and how."""
