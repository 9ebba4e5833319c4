"""From defaults, presets, files and flags to the settings and components of one run."""
