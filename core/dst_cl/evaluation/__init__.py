"""The scorer, and the calibration of confidences."""
