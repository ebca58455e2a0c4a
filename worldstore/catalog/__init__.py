"""What a world knows before its first transaction: static data from CSV, and archetypes."""
