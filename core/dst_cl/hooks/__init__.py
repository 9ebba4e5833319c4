"""The classes that plugins implement, and what the core hands them."""
