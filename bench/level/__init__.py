"""The parts of bench/calibration.py."""
