"""Tests of a generator that take three samples: which one is closer, and does it copy?"""
