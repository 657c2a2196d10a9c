"""The methods of labs 16 to 18, as tools for any kernel. Each module is described under docs/."""
