"""`compare_groups`, which compares many groups with each other or with a control.

A group here is a value of `by`. What the caller passes as `groups=` is called a cluster.
"""
