"""Adapters to other libraries.

Each module imports its own host and no other, so import the one you need:
``from flashmmd.integrations.hyppo import MMD``.
"""
