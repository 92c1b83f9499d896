"""The recommended detector; docs/auto.md explains the method.

Only `estimator` imports scikit-learn, so that `detect` can fit a model without waiting for it.
"""
