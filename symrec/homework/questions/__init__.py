"""Question types, exercises, named mistakes and follow-through."""
