"""An update of a deployed model, from users' own files and through the regression gate."""
