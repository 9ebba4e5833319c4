"""The tools' commands. They import a tool only when it runs."""
