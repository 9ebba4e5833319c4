"""The trainer and its parts: schedule, teacher, memory and processes."""
